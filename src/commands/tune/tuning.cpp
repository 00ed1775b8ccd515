#include "commands/tune/tuning.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace tokenpace::tune {
namespace {

constexpr double false_win_risk = 0.05;
constexpr std::array shown_gauges{LaunchMetric::ttfo,       LaunchMetric::tpot,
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

// Each turn starts with an empty queue, so the turns taken together hide one that grows.
void judge(RankedVariant& standing, const std::vector<const Launch*>& finals,
           const TuneRule& rule) {
  pick::Candidate& candidate = standing.candidate;
  results::Verdict of_load = candidate.verdict;
  if (rule.aim == Objective::capacity) {
    of_load = of_capacity(finals);
    for (const Launch* launch : finals) {
      if (of_load != results::Verdict::pass) break;
      standing.capacity =
          std::min(standing.capacity.value_or(HUGE_VAL), launch->gauges.at(LaunchMetric::capacity));
    }
  } else if (const auto growing = std::ranges::count(finals, true, &Launch::backlog); growing > 0) {
    standing.backlog = true;
    of_load = std::max(of_load, growing == std::ssize(finals) ? results::Verdict::fail
                                                              : results::Verdict::undecided);
  }
  candidate.verdict = std::max(of_load, candidate.of_quality);
}

RankedVariant standing_of(const VariantResult& entrant, const LaunchHistory& logbook,
                          const TuneRule& rule) {
  const pick::Pick alone =
      pick::pick_among({logbook.candidate(entrant.name)}, {.min_quality = rule.min_quality});
  RankedVariant standing{.entrant = entrant};
  for (const auto* group : {&alone.ranked, &alone.undecided, &alone.excluded}) {
    if (!group->empty()) standing.candidate = group->front();
  }
  std::vector<double> cold_starts;
  std::vector<double> peaks;
  std::vector<const Launch*> finals;
  const results::ResultSummary* confirmation = nullptr;
  for (const Launch& launch : logbook.launches()) {
    if (launch.variant != entrant.name) continue;
    ++standing.launches;
    if (launch.mishap && has_failed(logbook.launches(), entrant.name)) standing.mishap = launch;
    if (launch.cold_start_ms) cold_starts.push_back(*launch.cold_start_ms);
    if (launch.peak_mb && !launch.mishap) peaks.push_back(*launch.peak_mb);
    if (launch.stage == SearchStage::finals && !launch.mishap) finals.push_back(&launch);
    if (launch.confirmation && launch.confirmation->judgement) confirmation = &*launch.confirmation;
  }
  standing.cold_start_ms = stats::median(std::move(cold_starts));
  standing.peak_mb = stats::median(std::move(peaks));
  if (standing.mishap) standing.entrant.fate = VariantOutcome::failed;
  if (standing.entrant.fate == VariantOutcome::finalist) judge(standing, finals, rule);
  if (confirmation != nullptr && confirmation->judgement->verdict != results::Verdict::pass) {
    standing.candidate.measured = *confirmation;
    standing.candidate.verdict = confirmation->judgement->verdict;
    standing.capacity.reset();
  }
  return standing;
}

void add_effects(std::vector<RankedVariant>& all, const LaunchHistory& logbook,
                 const std::string& reference, double final_risk) {
  for (const LaunchMetric gauge : shown_gauges) {
    for (const bool finals : {false, true}) {
      const stats::Rounds rounds = rounds_of(logbook.launches(), gauge, finals);
      for (RankedVariant& each : all) {
        const auto ratio =
            rounds.ratio(reference, each.name(), finals ? final_risk : false_win_risk);
        if (ratio && each.name() != reference && !each.mishap)
          (finals ? each.confirmed : each.screened)[gauge] = *ratio;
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
  [[nodiscard]] std::pair<bool, double> key(const RankedVariant& standing) const {
    const auto level = rounds_.level(standing.name());
    const double sign = more_is_better(goal_) ? -1 : 1;
    return {answers_worse(standing), level ? sign * *level : HUGE_VAL};
  }

  [[nodiscard]] bool clearly_beats(const RankedVariant& one, const RankedVariant& other) const {
    if (answers_worse(one) != answers_worse(other)) return answers_worse(other);
    return is_clear_gain(rounds_.ratio(other.name(), one.name(), risk_), goal_);
  }

 private:
  [[nodiscard]] bool answers_worse(const RankedVariant& standing) const {
    const std::optional<results::Quality>& quality = standing.candidate.quality;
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
    return std::tuple(each.entrant.fate,
                      each.entrant.fate == VariantOutcome::finalist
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
    if (!launch.mishap || has_failed(tuning.launches, launch.variant)) continue;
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
                     clear ? "That is more than chance: set a floor with --min-quality."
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

bool is_clear_gain(const std::optional<stats::Ratio>& ratio, LaunchMetric gauge) {
  constexpr double least = 1.02;
  if (!ratio || !ratio->interval.low) return false;
  return more_is_better(gauge) ? ratio->interval.low > 1 && ratio->value() >= least
                               : ratio->interval.high < 1 && ratio->value() <= 1 / least;
}

bool is_worth_settling(const std::optional<stats::Ratio>& ratio, LaunchMetric gauge) {
  constexpr double least = 1.05;
  return ratio && (more_is_better(gauge) ? ratio->value() : 1 / ratio->value()) >= least;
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
  const std::vector<const RankedVariant*> standings = all();
  const auto found = std::ranges::find(standings, name, &RankedVariant::name);
  return found == standings.end() ? nullptr : *found;
}

Tuning tuning_of(const LaunchHistory& logbook, const SearchProgress& course, const TuneRule& rule) {
  Tuning tuning{.rule = rule,
                .reference = course.reference,
                .finished = course.finished,
                .launches = logbook.launches()};
  std::vector<RankedVariant> all;
  all.reserve(course.entrants.size());
  for (const VariantResult& entrant : course.entrants) {
    all.push_back(standing_of(entrant, logbook, rule));
    all.back().place = std::ssize(all) - 1;
  }
  const auto leaders = std::ranges::count_if(course.entrants, [&](const VariantResult& each) {
    return each.fate == VariantOutcome::finalist && each.name != course.reference;
  });
  const double final_risk = risk_in_finals(leaders);
  if (course.reference) add_effects(all, logbook, *course.reference, final_risk);

  std::vector<pick::Candidate> finalists;
  for (RankedVariant& each : all) {
    results::Verdict verdict = each.entrant.fate == VariantOutcome::unfinished
                                   ? results::Verdict::undecided
                                   : results::Verdict::fail;
    if (each.entrant.fate == VariantOutcome::finalist) {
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
  tuning.warnings = logbook.warnings(finalists);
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
