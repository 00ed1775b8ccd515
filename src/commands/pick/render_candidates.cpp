#include "commands/pick/render_candidates.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "results/render/json_parts.h"
#include "results/render/wording.h"

namespace tokenpace::pick {
namespace {

using results::Verdict;

std::string percent(std::optional<double> share) {
  return fmt::format("{:.0f}%", 100 * share.value_or(0));
}

std::vector<std::string> budget_reasons(const results::ResultSummary& result) {
  const Conditions& conditions = result.info.conditions;
  const std::string noun = results::noun_of(conditions);
  if (result.succeeded == 0) {
    return {result.failures.empty()
                ? "It was not measured."
                : fmt::format("No {} succeeded: {}.", noun,
                              without_full_stop(result.failures.front().message))};
  }
  if (!result.judgement) {
    if (result.failed == 0) return {};
    return {fmt::format("{} of {} failed.", format_count(result.failed),
                        count_of(result.requests, noun))};
  }
  // No clause's figure shows a stall or a backlog.
  const results::ClauseVerdict& deciding = result.judgement->clauses[result.judgement->deciding];
  if (result.judgement->verdict == Verdict::undecided ||
      (result.judgement->verdict == Verdict::fail &&
       (deciding.verdict != Verdict::fail || deciding.by_stalls)))
    return {results::verdict_sentence(result)};
  std::vector<std::string> reasons;
  if (result.judgement->clauses.back().verdict == Verdict::fail) {
    return {failures_reason(result)};
  }
  for (std::size_t i = 0; i < result.observed.size(); ++i) {
    const results::ClauseVerdict& judged = result.judgement->clauses[i];
    const Clause& clause = judged.clause;
    const std::optional<double>& observed = result.observed[i];
    if (judged.verdict != Verdict::fail) continue;
    if (!observed) {
      reasons.push_back(fmt::format("{} of {} missed {}.", format_count(judged.misses),
                                    count_of(judged.requests, noun),
                                    results::describe_limit(clause, conditions)));
      continue;
    }
    const double by = std::abs(*observed - clause.limit);
    reasons.push_back(
        fmt::format("{} at p{:g} is {}, which misses {} by {} ({}).",
                    results::metric_title(clause.metric, conditions), clause.percentile,
                    results::metric_figure(clause.metric, *observed),
                    results::metric_figure(clause.metric, clause.limit),
                    results::metric_figure(clause.metric, by), percent(by / clause.limit)));
  }
  return reasons;
}

}  // namespace

std::string demands_text(const Conditions& conditions, std::optional<double> min_quality) {
  std::string must = conditions.budget ? "meet the budget " + *conditions.budget
                                       : "answer (no --budget was given)";
  if (min_quality) must += fmt::format(", with a quality of at least {:g}", *min_quality);
  return must;
}

std::string failures_reason(const results::ResultSummary& result) {
  return fmt::format("{} of {} failed, most often with: {}.", format_count(result.failed),
                     count_of(result.requests, results::noun_of(result.info.conditions)),
                     without_full_stop(result.failures.front().message));
}

std::string quality_text(const std::optional<results::Quality>& quality) {
  if (!quality) return "unknown";
  if (quality->grades.empty()) return fmt::format("{:g} (given)", quality->value);
  return fmt::format("{:.2f} ({:.2f} to {:.2f})", quality->value,
                     quality->interval().low.value_or(0), quality->interval().high.value_or(1));
}

std::string quality_reason(const Candidate& candidate, double least) {
  if (candidate.ungraded) return "None of its answers could be graded.";
  if (!candidate.quality)
    return "Its quality is unknown: give --eval, or a quality in tokenpace.toml.";
  const results::Quality& quality = *candidate.quality;
  const std::string graded =
      quality.grades.empty() ? ""
                             : fmt::format(" ({} right of {} graded, of {})", quality.right(),
                                           quality.grades.size(), count_of(quality.cases, "case"));
  if (candidate.of_quality == Verdict::fail) {
    return fmt::format("Its quality of {:.2f}{} is {:.2f} under --min-quality {:g}.", quality.value,
                       graded, least - quality.value, least);
  }
  return fmt::format("Its quality of {:.2f}{} cannot be told from --min-quality {:g}: add cases.",
                     quality.value, graded, least);
}

std::vector<std::string> reasons_for(const Candidate& candidate, const PickRule& rule) {
  std::vector<std::string> reasons;
  if (candidate.verdict == Verdict::pass) return reasons;
  if (candidate.measured) reasons = budget_reasons(*candidate.measured);
  if (candidate.of_quality == candidate.verdict)
    reasons.push_back(quality_reason(candidate, rule.min_quality.value_or(0)));
  if (reasons.empty()) reasons.emplace_back("It was not measured.");
  return reasons;
}

void write_quality(JsonWriter& json, const std::optional<results::Quality>& known) {
  const results::Quality quality = known.value_or(results::Quality{});
  json.field("quality", known ? results::tidy(quality.value) : Value{})
      .field("graded", std::ssize(quality.grades));
  results::write_interval(json.key("quality_interval"), quality.interval());
}

}  // namespace tokenpace::pick
