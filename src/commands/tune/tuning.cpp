#include "commands/tune/tuning.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace tokenpace::tune {
namespace {

constexpr double false_win_risk = 0.05;
constexpr std::array shown_metrics{LaunchMetric::ttfo,       LaunchMetric::tpot,
                                   LaunchMetric::total,      LaunchMetric::task,
                                   LaunchMetric::throughput, LaunchMetric::capacity};

results::Verdict of_capacity(const std::vector<const Launch*>& finals) {
  const auto all_are = [&](results::Verdict verdict) {
    return std::ranges::all_of(finals, [&](const Launch* launch) {
      return launch->capacity && launch->capacity->verdict() == verdict;
    });
  };
  if (all_are(results::Verdict::pass)) return results::Verdict::pass;
  return all_are(results::Verdict::fail) ? results::Verdict::fail : results::Verdict::undecided;
}

// Each launch starts with an empty queue, so the launches taken together hide one that grows.
void judge(RankedVariant& ranked_variant, const std::vector<const Launch*>& finals,
           const TuneRule& rule) {
  pick::Candidate& candidate = ranked_variant.candidate;
  results::Verdict of_load = candidate.verdict;
  if (rule.aim == Objective::capacity) {
    of_load = of_capacity(finals);
    for (const Launch* launch : finals) {
      if (of_load != results::Verdict::pass) break;
      ranked_variant.capacity = std::min(ranked_variant.capacity.value_or(HUGE_VAL),
                                         launch->launch_metrics.at(LaunchMetric::capacity));
    }
  } else if (const auto growing = std::ranges::count(finals, true, &Launch::backlog); growing > 0) {
    ranked_variant.backlog = true;
    of_load = std::max(of_load, growing == std::ssize(finals) ? results::Verdict::fail
                                                              : results::Verdict::undecided);
  }
  candidate.verdict = std::max(of_load, candidate.of_quality);
}

RankedVariant ranked_of(const VariantResult& variant_result, const LaunchHistory& history,
                        const TuneRule& rule) {
  const pick::Pick alone =
      pick::pick_among({history.candidate(variant_result.name)}, {.min_quality = rule.min_quality});
  RankedVariant ranked_variant{.variant_result = variant_result};
  for (const auto* group : {&alone.ranked, &alone.undecided, &alone.excluded}) {
    if (!group->empty()) ranked_variant.candidate = group->front();
  }
  std::vector<double> cold_starts;
  std::vector<double> peaks;
  std::vector<const Launch*> finals;
  const results::ResultSummary* confirmation = nullptr;
  for (const Launch& launch : history.launches()) {
    if (launch.variant != variant_result.name) continue;
    ++ranked_variant.launches;
    if (launch.failure && has_failed(history.launches(), variant_result.name))
      ranked_variant.failure = launch;
    if (launch.cold_start_ms) cold_starts.push_back(*launch.cold_start_ms);
    if (launch.peak_mb && !launch.failure) peaks.push_back(*launch.peak_mb);
    if (launch.stage == SearchStage::finals && !launch.failure) finals.push_back(&launch);
    if (launch.confirmation && launch.confirmation->judgement) confirmation = &*launch.confirmation;
  }
  ranked_variant.cold_start_ms = stats::median(std::move(cold_starts));
  ranked_variant.peak_mb = stats::median(std::move(peaks));
  if (ranked_variant.failure) ranked_variant.variant_result.outcome = VariantOutcome::failed;
  if (ranked_variant.variant_result.outcome == VariantOutcome::finalist)
    judge(ranked_variant, finals, rule);
  if (confirmation != nullptr && confirmation->judgement->verdict != results::Verdict::pass) {
    ranked_variant.candidate.measured = *confirmation;
    ranked_variant.candidate.verdict = confirmation->judgement->verdict;
    ranked_variant.capacity.reset();
  }
  return ranked_variant;
}

void add_effects(std::vector<RankedVariant>& all, const LaunchHistory& history,
                 const std::string& reference, double final_risk) {
  for (const LaunchMetric launch_metric : shown_metrics) {
    for (const bool finals : {false, true}) {
      const stats::Rounds rounds = rounds_of(history.launches(), launch_metric, finals);
      for (RankedVariant& each : all) {
        const auto ratio =
            rounds.ratio(reference, each.name(), finals ? final_risk : false_win_risk);
        if (ratio && each.name() != reference && !each.failure)
          (finals ? each.confirmed : each.screened)[launch_metric] = *ratio;
      }
    }
  }
}

class VariantOrder {
 public:
  VariantOrder(const Tuning& tuning, double final_risk)
      : goal_(tuning.rule.goal()),
        rounds_(rounds_of(tuning.launches, goal_, true)),
        risk_(final_risk) {
    for (const RankedVariant& each : tuning.rule.aim == Objective::quality
                                         ? std::span(tuning.ranked)
                                         : std::span<const RankedVariant>()) {
      const std::optional<results::Quality>& quality = each.candidate.quality;
      if (quality && (!best_ || quality->value > best_->value)) best_ = quality;
    }
  }

  // Lower is better.
  [[nodiscard]] std::pair<bool, double> key(const RankedVariant& ranked_variant) const {
    const auto level = rounds_.level(ranked_variant.name());
    const double sign = more_is_better(goal_) ? -1 : 1;
    return {answers_worse(ranked_variant), level ? sign * *level : HUGE_VAL};
  }

  [[nodiscard]] bool clearly_beats(const RankedVariant& one, const RankedVariant& other) const {
    if (answers_worse(one) != answers_worse(other)) return answers_worse(other);
    return is_clear_gain(rounds_.ratio(other.name(), one.name(), risk_), goal_);
  }

 private:
  [[nodiscard]] bool answers_worse(const RankedVariant& ranked_variant) const {
    const std::optional<results::Quality>& quality = ranked_variant.candidate.quality;
    return best_ && (!quality ||
                     (quality->value < best_->value && results::differ_clearly(*best_, *quality)));
  }

  LaunchMetric goal_;
  stats::Rounds rounds_;
  double risk_;
  std::optional<results::Quality> best_;
};

// A reference that fits gives way only to one that is shown to be better.
void rank(Tuning& tuning, double final_risk) {
  const VariantOrder order(tuning, final_risk);
  const auto key = [&](const RankedVariant& each) {
    return std::pair(order.key(each), each.place);
  };
  std::ranges::sort(tuning.ranked, {}, key);
  std::ranges::sort(tuning.undecided, {}, key);
  std::ranges::sort(tuning.excluded, {}, [&](const RankedVariant& each) {
    return std::tuple(each.variant_result.outcome,
                      each.variant_result.outcome == VariantOutcome::finalist
                          ? order.key(each).second
                          : each.candidate.latency_ms.value_or(HUGE_VAL),
                      each.place);
  });
  std::vector<RankedVariant>& ranked = tuning.ranked;
  if (ranked.empty()) return;
  const auto reference = std::ranges::find(ranked, tuning.reference, &RankedVariant::name);
  if (reference != ranked.end()) {
    const auto first = std::find_if(ranked.begin(), reference, [&](const RankedVariant& each) {
      return order.clearly_beats(each, *reference);
    });
    std::rotate(ranked.begin(), first, first + 1);
  }
  const RankedVariant* against = tuning.find(tuning.reference);
  tuning.clearly_better = against != nullptr && order.clearly_beats(ranked.front(), *against);
  for (const RankedVariant& each : std::span(ranked).subspan(1)) {
    if (!order.clearly_beats(ranked.front(), each)) tuning.tied.push_back(each.name());
  }
}

void warn_about_launches(Tuning& tuning) {
  std::vector<std::string> capped;
  for (const Launch& launch : tuning.launches) {
    if (launch.stage == SearchStage::finals && launch.capacity &&
        !launch.capacity->as_budgeted.bound() && std::ranges::count(capped, launch.variant) == 0)
      capped.push_back(launch.variant);
    if (!launch.failure || has_failed(tuning.launches, launch.variant)) continue;
    const std::string log = launch.log.value_or("");
    tuning.warnings.push_back(
        {"failed_once", fmt::format("{} failed once, and was started again. {} Its log ended: {}",
                                    launch.variant, launch.cause.value_or(""),
                                    log.empty() ? "(nothing)" : log.substr(log.rfind('\n') + 1))});
  }
  if (capped.empty()) return;
  tuning.warnings.push_back(
      {"capacity_capped",
       fmt::format("No load that was tried was too much for {}, so the true capacity, and any "
                   "difference in it, may be larger. Raise --up-to.",
                   join(capped, ", or for "))});
}

void warn_about_the_winner(Tuning& tuning) {
  const RankedVariant* winner = tuning.winner();
  const RankedVariant* reference = tuning.find(tuning.reference);
  if (winner == nullptr || reference == nullptr) return;
  const pick::Candidate& ours = winner->candidate;
  const pick::Candidate& theirs = reference->candidate;
  if (ours.quality && theirs.quality && ours.quality->value < theirs.quality->value) {
    const bool clear = results::differ_clearly(*theirs.quality, *ours.quality);
    tuning.warnings.push_back(
        {"lower_quality",
         fmt::format("The winner got {} of {} right, and {} got {}. {}", ours.quality->right(),
                     count_of(ours.quality->cases, "case"), theirs.name, theirs.quality->right(),
                     clear ? "That is more than chance: set a minimum with --min-quality."
                           : "So few cannot show whether that is chance: add cases.")});
  }
  if (!ours.measured || !theirs.measured) return;
  const double our_length = ours.measured->output_tokens.mean;
  const double their_length = theirs.measured->output_tokens.mean;
  if (std::abs(our_length - their_length) <= 0.1 * their_length) return;
  tuning.warnings.push_back(
      {"lengths_differ",
       fmt::format("The winner's replies have {} tokens on average, and those of {} have {}, so "
                   "their whole times are not for the same work. Look at the time per token.",
                   format_number(our_length), theirs.name, format_number(their_length))});
}

}  // namespace

bool is_clear_gain(const std::optional<stats::Ratio>& ratio, LaunchMetric launch_metric) {
  constexpr double least = 1.02;
  if (!ratio || !ratio->interval.low) return false;
  return more_is_better(launch_metric) ? ratio->interval.low > 1 && ratio->value() >= least
                                       : ratio->interval.high < 1 && ratio->value() <= 1 / least;
}

bool is_worth_settling(const std::optional<stats::Ratio>& ratio, LaunchMetric launch_metric) {
  constexpr double least = 1.05;
  return ratio && (more_is_better(launch_metric) ? ratio->value() : 1 / ratio->value()) >= least;
}

double risk_in_finals(std::int64_t leaders) {
  return false_win_risk / static_cast<double>(std::max<std::int64_t>(leaders, 1));
}

LaunchMetric TuneRule::goal() const {
  if (aim == Objective::throughput) return LaunchMetric::throughput;
  if (aim == Objective::capacity) return LaunchMetric::capacity;
  if (latency_metric == Metric::task) return LaunchMetric::task;
  return latency_metric == Metric::total ? LaunchMetric::total : LaunchMetric::ttfo;
}

std::vector<const RankedVariant*> Tuning::all() const {
  std::vector<const RankedVariant*> found;
  for (const auto* group : {&ranked, &undecided, &excluded}) {
    for (const RankedVariant& each : *group) found.push_back(&each);
  }
  return found;
}

const RankedVariant* Tuning::find(const std::optional<std::string>& name) const {
  const std::vector<const RankedVariant*> ranking = all();
  const auto found = std::ranges::find(ranking, name, &RankedVariant::name);
  return found == ranking.end() ? nullptr : *found;
}

Tuning tuning_of(const LaunchHistory& history, const SearchProgress& search_progress,
                 const TuneRule& rule) {
  Tuning tuning{.rule = rule,
                .reference = search_progress.reference,
                .finished = search_progress.finished,
                .launches = history.launches()};
  std::vector<RankedVariant> all;
  all.reserve(search_progress.variant_results.size());
  for (const VariantResult& variant_result : search_progress.variant_results) {
    all.push_back(ranked_of(variant_result, history, rule));
    all.back().place = std::ssize(all) - 1;
  }
  const auto leaders =
      std::ranges::count_if(search_progress.variant_results, [&](const VariantResult& each) {
        return each.outcome == VariantOutcome::finalist && each.name != search_progress.reference;
      });
  const double final_risk = risk_in_finals(leaders);
  if (search_progress.reference) add_effects(all, history, *search_progress.reference, final_risk);

  std::vector<pick::Candidate> finalists;
  for (RankedVariant& each : all) {
    results::Verdict verdict = each.variant_result.outcome == VariantOutcome::unfinished
                                   ? results::Verdict::undecided
                                   : results::Verdict::fail;
    if (each.variant_result.outcome == VariantOutcome::finalist) {
      verdict = each.candidate.verdict;
      finalists.push_back(each.candidate);
      // What they have there is only the screening, at a load beyond the reference's capacity.
      if (rule.aim == Objective::capacity) finalists.back().measured.reset();
    }
    std::array{&tuning.ranked, &tuning.undecided, &tuning.excluded}
        .at(static_cast<std::size_t>(verdict))
        ->push_back(std::move(each));
  }
  rank(tuning, final_risk);
  tuning.warnings = history.warnings(finalists);
  warn_about_the_winner(tuning);
  warn_about_launches(tuning);
  const auto made_up = [](const pick::Candidate& each) {
    return !each.conditions.prompts && !each.conditions.simulated && each.conditions.input_tokens;
  };
  if (!finalists.empty() && made_up(finalists.front())) {
    tuning.warnings.push_back(
        {"made_up_prompts",
         "The prompts were made up. What speculative decoding and prefix caching gain depends on "
         "what prompts say and share, so give your own with --prompts."});
  }
  return tuning;
}

}  // namespace tokenpace::tune
