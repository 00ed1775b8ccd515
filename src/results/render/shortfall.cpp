#include "results/render/shortfall.h"

#include <fmt/format.h>

#include <cctype>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "results/render/wording.h"

namespace tokenpace::results {
namespace {

std::string limit_in_words(const Clause& clause) {
  return clause.metric == Metric::tps ? fmt::format("at least {:g} tokens per second", clause.limit)
                                      : "at most " + format_duration(from_ms(clause.limit));
}

}  // namespace

std::string describe_budget(const std::string& text, const Conditions& conditions) {
  const Budget budget = parse_budget(text);
  std::map<double, std::vector<std::string>> by_share;
  for (const Clause& clause : budget.clauses) {
    // Every other clause implies it.
    if (clause.metric == Metric::success && budget.clauses.size() > 1) continue;
    by_share[clause.percentile].push_back(clause.metric == Metric::success
                                              ? "success"
                                              : lower(metric_title(clause.metric, conditions)) +
                                                    " " + limit_in_words(clause));
  }
  std::vector<std::string> parts;
  parts.reserve(by_share.size());
  for (const auto& [share, clauses] : by_share)
    parts.push_back(
        fmt::format("for {:g}% of {}s, {}", share, noun_of(conditions), join(clauses, ", ")));
  return fmt::format("{} ({})", text, join(parts, "; "));
}

std::string shortfall_of(const ResultSummary& result) {
  if (!result.judgement || result.judgement->verdict != Verdict::fail) return {};
  const std::size_t deciding = result.judgement->deciding;
  const ClauseVerdict& judged = result.judgement->clauses[deciding];
  const Clause& clause = judged.clause;
  if (judged.verdict != Verdict::fail) return {};
  const std::optional<double>& observed = result.observed[deciding];
  const std::int64_t failed = result.failed - result.over_own_limit;
  const std::int64_t sent = result.requests - result.over_own_limit;
  if (clause.metric == Metric::success || !observed) {
    if (static_cast<double>(failed) <= clause.allowed_miss_rate() * static_cast<double>(sent))
      return {};
    return fmt::format("{} of {} failed, where the budget asks that {:g}% succeed",
                       format_count(failed), count_of(sent, noun_of(result.info.conditions)),
                       clause.percentile);
  }
  if (clause.metric == Metric::tps ? *observed >= clause.limit : *observed <= clause.limit)
    return {};
  return fmt::format("the {} is {} at p{:g}, where the budget asks for {}",
                     lower(metric_title(clause.metric, result.info.conditions)),
                     metric_figure(clause.metric, *observed), clause.percentile,
                     limit_in_words(clause));
}

std::string reason_of(const ResultSummary& result) {
  if (!result.judgement || result.judgement->verdict == Verdict::pass) return {};
  std::string shortfall = shortfall_of(result);
  if (shortfall.empty()) return verdict_sentence(result);
  shortfall.front() = static_cast<char>(std::toupper(shortfall.front()));
  return shortfall + ".";
}

}  // namespace tokenpace::results
