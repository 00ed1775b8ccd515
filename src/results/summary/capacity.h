#pragma once
// The highest load that passes a budget, read from the results of a search for it.
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "results/summary/summary.h"

namespace tokenpace::results {

struct CapacityPoint {
  double load = 0;
  Verdict verdict = Verdict::undecided;
  bool confirming = false;
  bool starved = false;    // undecided with no miss: it only ran out of time or requests
  std::size_t result = 0;  // its place among the run's
  bool stalls = false;     // with no load on it, so a lighter load would do no better
};

struct Bracket {
  std::optional<double> passed;     // the highest, below every load that did not
  std::optional<double> failed;     // the lowest
  std::optional<double> undecided;  // the lowest above `passed`, if that is below `failed`
  bool confirmed = false;           // `passed` passed again, on fresh requests
  std::vector<CapacityPoint> points;

  // The lowest load that says not to look higher.
  [[nodiscard]] std::optional<double> bound() const;
};
Bracket bracket_of(std::vector<CapacityPoint> points);

struct Capacity {
  Conditions conditions;  // of its first point
  Bracket as_budgeted;
  Bracket at_p99;

  [[nodiscard]] bool by_rate() const { return conditions.open_loop(); }  // or by speed
  [[nodiscard]] Verdict verdict() const;
};

// One for each target and each combination of the other conditions.
std::vector<Capacity> capacities_in(std::span<const ResultSummary> results);

double load_of(const Conditions& conditions);

}  // namespace tokenpace::results
