#pragma once
// What the results of live traffic or of traces come to together: which clauses none of them
// answers, and what those that are too small to judge do to the verdict.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "results/summary/summary.h"

namespace tokenpace::results {

// Gives `summary` its results. `summary_of` is called for each place in `infos`, with that one's
// part of its budget. Kinds of task come first, and then models, the most frequent first; one that
// has no record is left out.
void add_results(RunSummary& summary, std::vector<ResultInfo> infos,
                 const std::function<ResultSummary(std::size_t, const ResultInfo&)>& summary_of);

// A clause over all the results that have it, where some of them are too small to judge alone.
struct PooledClause {
  ClauseVerdict judged;
  const ResultSummary* example = nullptr;  // one of the small ones
};
// The one with the worst verdict.
std::optional<PooledClause> judge_pooled(std::span<const ResultSummary> results);

// Would it be undecided on so few, even if none had missed?
bool is_too_few(const ClauseVerdict& judged);

}  // namespace tokenpace::results
