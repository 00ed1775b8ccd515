#pragma once
// Searches for the highest load that meets a budget.

#include <optional>
#include <span>

#include "loadgen/runner/benchmark_spec.h"
#include "results/summary/capacity.h"

namespace tokenpace::loadgen {

struct SearchRange {
  double start = 1;
  double most = 1;
  bool whole = true;  // virtual users, not requests a second or a trace's speed
};

struct SearchStep {
  double load = 0;
  bool confirming = false;

  bool operator==(const SearchStep&) const = default;
};

// Doubles or halves the load until one passes and one misses, narrows the gap to 10%, and repeats
// the answer to confirm it. Nothing once that is done.
std::optional<SearchStep> next_step(const results::Bracket& known, const SearchRange& range);

// Where the search that `first` begins must stop, given any limit of the user's.
double most_load(const BenchmarkSpec& first, std::optional<double> up_to);

// The next point of the search that `first` begins, given the run's results so far: first for the
// budget as it stands, then with its clauses at p99.
std::optional<BenchmarkSpec> next_point(const BenchmarkSpec& first, double most,
                                        std::span<const results::ResultSummary> results);

}  // namespace tokenpace::loadgen
