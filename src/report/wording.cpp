#include "report/wording.h"

#include <fmt/format.h>

#include <array>
#include <vector>

#include "core/text.h"
#include "core/units.h"

namespace tokenpace {
namespace {

// Completes "70 of 73 requests …".
std::string achievement(const Clause& clause) {
  const std::string limit = format_duration(from_ms(clause.limit));
  switch (clause.metric) {
    case Metric::ttft:
      return "had their first token within " + limit;
    case Metric::ttfo:
      return "had their first output within " + limit;
    case Metric::tpot:
      return "took at most " + limit + " a token";
    case Metric::total:
      return "were complete within " + limit;
    case Metric::gap:
      return "never paused for over " + limit;
    case Metric::tps:
      return fmt::format("reached {} tokens a second", clause.limit);
    case Metric::success:
      break;
  }
  return "succeeded";
}

std::string tally(const ClauseVerdict& judged) {
  return fmt::format("{} of {} {}", format_count(judged.requests - judged.misses),
                     count_of(judged.requests, "request"), achievement(judged.clause));
}

std::string why_undecided(const ResultSummary& summary, const Judgement& judgement) {
  const ClauseVerdict& judged = judgement.clauses[judgement.deciding];
  if (summary.client_overloaded) {
    return "tokenpace itself fell behind, so these figures cannot judge the server.";
  }
  if (judged.requests > 0 && !summary.full_load) {
    return "The run ended before most requests had met the full load.";
  }
  if (judged.requests == 0 && !judgement.requests_needed) {
    return fmt::format("No reply came token by token, so {} cannot be judged.",
                       clause_text(judged.clause));
  }
  if (judged.requests == 0) return "No request was measured to its end.";
  const std::string so_far = fmt::format("{}, which neither shows nor rules out {}%.",
                                         tally(judged), judged.clause.percentile);
  if (!judgement.requests_needed) return so_far + " It is too close to call at any practical size.";
  return fmt::format("{} About {} in all should settle it.", so_far,
                     count_of(*judgement.requests_needed, "request"));
}

}  // namespace

std::string metric_title(Metric metric) {
  constexpr std::array titles{"First token", "First output", "Time per token", "Whole reply",
                              "Longest gap", "Token rate",   "Success"};
  return titles.at(static_cast<std::size_t>(metric));
}

std::string metric_figure(Metric metric, double value) {
  if (metric == Metric::success) return fmt::format("{:.4g}%", value);
  return metric == Metric::tps ? format_number(value) + " /s" : format_ms(value);
}

std::string describe_requests(const Conditions& conditions) {
  std::string text = fmt::format("{} in, {} out", count_of(conditions.input_tokens, "token"),
                                 format_count(conditions.output_tokens));
  if (conditions.reasoning_allowance > 0) {
    text +=
        fmt::format(" (and up to {} of reasoning)", format_count(conditions.reasoning_allowance));
  }
  return fmt::format("{}, {} cache, {}", text, conditions.cache_mode, conditions.api);
}

std::string describe_load(const Conditions& conditions) {
  std::vector<std::string> parts{format_count(conditions.concurrency) + " at a time"};
  if (conditions.ramp_ms > 0)
    parts.push_back(format_duration(from_ms(conditions.ramp_ms)) + " ramp");
  if (conditions.threads > 1) parts.push_back(count_of(conditions.threads, "thread"));
  parts.push_back(conditions.connections + " connections");
  if (conditions.proxy) parts.push_back("through the proxy " + *conditions.proxy);
  if (conditions.insecure) parts.emplace_back("certificate not checked");
  if (conditions.region) parts.push_back("region " + *conditions.region);
  if (conditions.warmup > 0) parts.push_back(count_of(conditions.warmup, "warm-up request"));
  parts.push_back(format_duration(from_ms(conditions.timeout_ms)) + " timeout");
  if (const auto& silence = conditions.silence_timeout_ms) {
    parts.back() += fmt::format(" ({} if silent)", format_duration(from_ms(*silence)));
  }
  return join(parts, ", ");
}

std::string describe_limits(const Conditions& conditions) {
  std::vector<std::string> limits;
  if (conditions.max_requests) limits.push_back(count_of(*conditions.max_requests, "request"));
  if (conditions.max_duration_ms) {
    limits.push_back(format_duration(from_ms(*conditions.max_duration_ms)));
  }
  const std::string caps = join(limits, " or ");
  if (conditions.stop == StopRule::decided) return "once decided, or after " + caps;
  return "after " + caps + (conditions.stop == StopRule::quick ? " (a first look)" : "");
}

std::string verdict_sentence(const ResultSummary& summary) {
  if (!summary.judgement) return {};
  if (summary.succeeded == 0 && summary.failed > 0) return "No request succeeded.";
  const Judgement& judgement = *summary.judgement;
  const ClauseVerdict& judged = judgement.clauses[judgement.deciding];
  const std::string budget = "the budget " + summary.info.conditions.budget.value_or("");
  const std::string& target = summary.info.conditions.target;
  if (judgement.verdict == Verdict::pass) {
    return fmt::format("{} meets every clause of {}, with 95% confidence: {}.", target, budget,
                       tally(judged));
  }
  if (judgement.verdict == Verdict::fail) {
    return fmt::format("{} misses {} on {}: {}, where {}% must.", target, budget,
                       clause_text(judged.clause), tally(judged), judged.clause.percentile);
  }
  return why_undecided(summary, judgement);
}

}  // namespace tokenpace
