#include "commands/tune/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "base/units.h"
#include "commands/pick/render_candidates.h"
#include "results/render/terminal.h"
#include "results/render/wording.h"

namespace tokenpace::tune {
namespace {

std::string signed_percent(double ratio) {
  const std::int64_t percent = std::llround(100 * (ratio - 1));
  return percent == 0 ? "0" : fmt::format("{:+}", percent);
}

std::string gain_of(const RankedVariant& ranked_variant, const Tuning& tuning) {
  const LaunchMetric goal = tuning.rule.goal();
  if (!ranked_variant.confirmed.contains(goal)) return "";
  return fmt::format("{} {}", lower(metric_title(goal)),
                     change_text(ranked_variant.confirmed.at(goal)));
}

std::string the(const std::string& name) { return name == "default" ? "the default" : name; }

std::vector<std::string> of_a_winner(const RankedVariant& winner, const RankedVariant& reference,
                                     const Tuning& tuning) {
  const bool constrained = winner.candidate.conditions.budget || tuning.rule.min_quality;
  const std::string gain = gain_of(winner, tuning);
  if (&winner == &reference) {
    std::vector<std::string> sentences{fmt::format(
        "Nothing was shown to beat {}{}.", the(winner.name()), constrained ? ", which fits" : "")};
    const LaunchMetric goal = tuning.rule.goal();
    if (const RankedVariant* next =
            tuning.tied.empty() ? nullptr : tuning.find(tuning.tied.front());
        next != nullptr && next->confirmed.contains(goal) &&
        is_worth_settling(next->confirmed.at(goal), goal)) {
      sentences.push_back(fmt::format(
          "{} looks better, with {}: more --rounds, or a quieter machine, could show it.",
          next->name(), gain_of(*next, tuning)));
    }
    return sentences;
  }
  const auto quality = [](const RankedVariant& each) {
    return each.candidate.quality.value_or(results::Quality{});
  };
  std::string first;
  if (reference.failure) {
    first = fmt::format("{} is the best, and {} failed.", winner.name(), the(reference.name()));
  } else if (reference.candidate.verdict != results::Verdict::pass) {
    first = fmt::format(
        "{} fits, and {} {}.", winner.name(), the(reference.name()),
        reference.candidate.verdict == results::Verdict::fail ? "does not" : "is not shown to");
  } else if (tuning.rule.aim == Objective::quality &&
             results::differ_clearly(quality(winner), quality(reference))) {
    first = fmt::format("{} answers better than {}.", winner.name(), the(reference.name()));
  } else {
    return {fmt::format("{} beats {}: {}.", winner.name(), the(reference.name()), gain)};
  }
  if (gain.empty()) return {first};
  return {first, fmt::format("Compared with it: {}.", gain)};
}

std::string what_would_settle(const pick::Candidate& candidate) {
  if (candidate.of_quality == results::Verdict::undecided)
    return "Its quality is in doubt: add cases, or check that they can be graded.";
  if (candidate.measured && candidate.measured->info.conditions.min_period_ms > 0)
    return "It could not be confirmed. " + results::verdict_sentence(*candidate.measured);
  return "Give the finals more requests, with --rounds or --requests.";
}

results::Headline without_a_winner(const Tuning& tuning) {
  if (!tuning.undecided.empty()) {
    return {results::verdict_word(results::Verdict::undecided),
            results::verdict_color(results::Verdict::undecided),
            {fmt::format("No variant is shown to fit, and {} may yet.",
                         the(tuning.undecided.front().name())),
             what_would_settle(tuning.undecided.front().candidate)}};
  }
  results::Headline headline{results::verdict_word(results::Verdict::fail),
                             results::verdict_color(results::Verdict::fail),
                             {"No finalist fits."}};
  const RankedVariant& best = tuning.excluded.front();
  if (const std::string gain = gain_of(best, tuning); !gain.empty()) {
    headline.sentences.push_back(
        fmt::format("The best of the finalists was {}: {} compared with {}.", best.name(), gain,
                    the(tuning.reference.value_or(""))));
  }
  return headline;
}

std::string aim_text(const TuneRule& rule) {
  const std::string figure = "the median " + lower(metric_title(rule.goal()));
  if (rule.aim == Objective::throughput) return "by requests per second, at this load";
  if (rule.aim == Objective::capacity) return "by the highest load that passes the budget";
  return rule.aim == Objective::quality ? "by quality; where that is a tie, by " + figure
                                        : "by " + figure;
}

}  // namespace

std::string metric_title(LaunchMetric launch_metric) {
  if (launch_metric == LaunchMetric::throughput) return "Throughput";
  if (launch_metric == LaunchMetric::capacity) return "Capacity";
  return results::metric_title(
      std::array{Metric::ttfo, Metric::tpot, Metric::total, Metric::task}.at(
          static_cast<std::size_t>(launch_metric)));
}

std::string change_text(const stats::Ratio& ratio) {
  const auto& [low, high] = ratio.interval;
  return fmt::format(
      "{}% ({})", signed_percent(ratio.value()),
      low && high ? signed_percent(*low) + " to " + signed_percent(*high) : "no bound");
}

std::string state_text(const RankedVariant& ranked_variant) {
  if (ranked_variant.failure) {
    return std::array{"crashed", "out of memory", "hung", "no answers", "not made"}.at(
        static_cast<std::size_t>(*ranked_variant.failure->failure));
  }
  if (ranked_variant.variant_result.outcome == VariantOutcome::finalist) {
    return std::array{"fits", "undecided", "misses"}.at(
        static_cast<std::size_t>(ranked_variant.candidate.verdict));
  }
  if (ranked_variant.variant_result.outcome == VariantOutcome::unfinished)
    return ranked_variant.launches > 0 ? "unfinished" : "not tried";
  return ranked_variant.variant_result.outcome == VariantOutcome::dropped ? "dropped early"
                                                                          : "not a leader";
}

std::vector<std::string> reasons_for(const RankedVariant& ranked_variant, const Tuning& tuning) {
  if (ranked_variant.failure) return {ranked_variant.failure->cause.value_or("")};
  const pick::Candidate& candidate = ranked_variant.candidate;
  const double least = tuning.rule.min_quality.value_or(0);
  const auto& result = candidate.measured;
  std::vector<std::string> reasons;
  if (ranked_variant.variant_result.outcome != VariantOutcome::finalist) {
    if (candidate.of_quality == results::Verdict::fail)
      reasons.push_back(pick::quality_reason(candidate, least));
    if (result && result->failed > 0) reasons.push_back(pick::failures_reason(*result));
    return reasons;
  }
  if (candidate.verdict == results::Verdict::pass) return reasons;
  if (ranked_variant.backlog) {
    reasons.emplace_back("Its wait kept growing: it does not keep up with this rate.");
  } else if (tuning.rule.aim != Objective::capacity) {
    return reasons_for(candidate, {.min_quality = tuning.rule.min_quality});
  } else if (!ranked_variant.capacity) {
    reasons.emplace_back("Not every round found a load at which it passes the budget.");
  }
  if (candidate.of_quality != results::Verdict::pass)
    reasons.push_back(pick::quality_reason(candidate, least));
  return reasons;
}

std::vector<results::Fact> facts_of(const Tuning& tuning) {
  const RankedVariant* reference = tuning.find(tuning.reference);
  if (reference == nullptr || !reference->candidate.measured) return {};
  const Conditions& conditions = reference->candidate.conditions;

  Conditions load = conditions;
  load.interleaved = false;
  load.seed.reset();
  double took_ms = 0;
  for (const Launch& launch : tuning.launches) took_ms += launch.took_ms;
  return {
      {"Requests", results::describe_requests(conditions)},
      {"Load", results::describe_load(load) + (tuning.rule.aim == Objective::capacity
                                                   ? "; the times are from screening at this load"
                                                   : "")},
      {"Must", pick::demands_text(conditions, tuning.rule.min_quality)},
      {"Ranked", aim_text(tuning.rule)},
      {"Searched",
       fmt::format("{} in {} launches and {}", count_of(std::ssize(tuning.all()), "variant"),
                   tuning.launches.size(),
                   format_duration(from_ms(1e3 * std::ceil(took_ms / 1e3))))}};
}

results::Headline headline_of(const Tuning& tuning) {
  if (!tuning.finished) {
    return {"UNFINISHED",
            results::Color::yellow,
            {"The search was stopped before it had a winner.",
             "Add --resume to the same command to go on."}};
  }
  const RankedVariant* reference = tuning.find(tuning.reference);
  if (reference == nullptr)
    return {results::verdict_word(results::Verdict::fail),
            results::Color::red,
            {"No variant could be measured."}};
  const RankedVariant* winner = tuning.winner();
  results::Headline headline = winner == nullptr
                                   ? without_a_winner(tuning)
                                   : results::Headline{"BEST", results::Color::green,
                                                       of_a_winner(*winner, *reference, tuning)};
  std::vector<std::string>& sentences = headline.sentences;
  if (reference->name() != "default")
    sentences.push_back(
        fmt::format("The default did not run, so all is measured against {}.", reference->name()));
  if (winner == nullptr) return headline;
  for (const Launch& launch : tuning.launches) {
    if (launch.variant == winner->name() && launch.confirmation)
      sentences.push_back("It passed once more. " +
                          results::coverage_sentence(*launch.confirmation));
  }
  const auto tied = map_to_vector(tuning.tied, the);
  if (!tied.empty())
    sentences.push_back(fmt::format("It cannot be told apart from {}.", join(tied, ", or from ")));
  if (std::ranges::any_of(tuning.undecided,
                          [&](const RankedVariant& each) { return &each != reference; }))
    sentences.emplace_back("One that is undecided could still beat it.");
  return headline;
}

}  // namespace tokenpace::tune
