#include "results/summary/whole_run.h"

#include <algorithm>
#include <tuple>

#include "results/summary/budget_split.h"

namespace tokenpace::results {
namespace {

stats::RateTest pooled_test(const Clause& clause, double own_risk = 0.05) {
  return {clause.allowed_miss_rate(), own_risk, stats::Looks::repeated};
}

ClauseVerdict pool(const Clause& clause, const ResultSummary& like,
                   std::span<const ResultSummary> results) {
  ClauseVerdict pooled{.clause = clause};
  stats::Evidence surely;
  stats::Evidence possibly;
  for (const ResultSummary& result : results) {
    const Conditions& conditions = result.info.conditions;
    if (!result.judgement || !is_traced(conditions) ||
        holds_tasks(conditions) != holds_tasks(like.info.conditions))
      continue;
    for (const ClauseVerdict& own : result.judgement->clauses) {
      if (own.clause != clause) continue;
      pooled.requests += own.requests;
      pooled.misses += own.misses;
      pooled.untimed += own.untimed;
      possibly.trials = surely.trials += static_cast<double>(own.requests) / own.cluster_size;
      surely.misses += static_cast<double>(own.misses) / own.cluster_size;
      possibly.misses += static_cast<double>(own.misses + own.untimed) / own.cluster_size;
    }
  }
  // The results have each had their own chance to fail by bad luck.
  constexpr double risk_of_failing = 0.01;
  if (stats::shows_rate_below(possibly, pooled_test(clause))) pooled.verdict = Verdict::pass;
  if (stats::shows_rate_above(surely, pooled_test(clause, risk_of_failing)))
    pooled.verdict = Verdict::fail;
  return pooled;
}

void add_unanswered(RunSummary& summary, const Budget& budget, bool traced) {
  const auto is_answered = [&](Metric metric) {
    return std::ranges::any_of(summary.results, [&](const ResultSummary& result) {
      return result.requests > 0 && is_judged_on(metric, result.info.conditions);
    });
  };
  if (budget.limits_tasks() && !is_answered(Metric::task)) {
    summary.unanswered.push_back(
        {"no_tasks",
         traced ? "These are only model calls, so the budget's limit on tasks cannot be judged. "
                  "Choose tasks by their kind or by an attribute."
                : "None of these requests is part of a task of several calls, so the budget's "
                  "limit on tasks cannot be judged. Send one traceparent header with all the calls "
                  "of a task."});
  }
  if (traced && std::ranges::any_of(budget.clauses, [&](const Clause& clause) {
        const bool implied = clause.metric == Metric::success && budget.clauses.size() > 1;
        return clause.metric != Metric::task && !implied && !is_answered(clause.metric);
      })) {
    summary.unanswered.push_back(
        {"no_calls",
         "None of these spans is a model call, so the budget's limits on calls cannot be judged. "
         "Limit whole tasks, as in task=3s, or instrument the model's client."});
  }
}

}  // namespace

void add_results(RunSummary& summary, std::vector<ResultInfo> infos,
                 const std::function<ResultSummary(std::size_t, const ResultInfo&)>& summary_of) {
  std::optional<std::string> of_turns;
  for (const ResultInfo& info : infos) {
    const Conditions& conditions = info.conditions;
    if (holds_turns(conditions)) of_turns = conditions.budget;
    if (!summary.budget && is_traced(conditions)) summary.budget = conditions.budget;
  }
  for (std::size_t place = 0; place < infos.size(); ++place) {
    Conditions& conditions = infos[place].conditions;
    if (of_turns && conditions.budget == of_turns) conditions.budget = own_budget(conditions, true);
    ResultSummary result = summary_of(place, infos[place]);
    if (result.requests > 0 || !is_traced(conditions)) summary.results.push_back(std::move(result));
  }
  const bool traced = summary.has_traces();
  if (traced) {
    const bool grouped = summary.selection && !summary.selection->by.empty();
    // A gateway that got the spans of its tasks has no others to show.
    std::erase_if(summary.results, [](const ResultSummary& result) {
      return result.requests == 0 && holds_tasks(result.info.conditions);
    });
    std::ranges::sort(summary.results, {}, [&](const ResultSummary& result) {
      const Conditions& own = result.info.conditions;
      return std::tuple(!holds_tasks(own), is_of_unknown_kind(own),
                        is_traced(own) && !grouped ? -result.requests : 0, result.info.index);
    });
  }
  if (summary.budget) add_unanswered(summary, parse_budget(*summary.budget), traced);
}

std::optional<PooledClause> judge_pooled(std::span<const ResultSummary> results) {
  std::optional<PooledClause> worst;
  std::vector<std::pair<Clause, bool>> done;
  for (const ResultSummary& result : results) {
    if (!result.judgement || !result.too_few) continue;
    for (const ClauseVerdict& own : result.judgement->clauses) {
      const std::pair key(own.clause, holds_tasks(result.info.conditions));
      if (std::ranges::count(done, key) > 0) continue;
      done.push_back(key);
      const ClauseVerdict pooled = pool(own.clause, result, results);
      if (!worst || pooled.verdict > worst->judged.verdict) worst = {pooled, &result};
    }
  }
  return worst;
}

bool is_too_few(const ClauseVerdict& judged) {
  return judged.requests > 0 &&
         !stats::shows_rate_below({.trials = static_cast<double>(judged.requests)},
                                  pooled_test(judged.clause));
}

}  // namespace tokenpace::results
