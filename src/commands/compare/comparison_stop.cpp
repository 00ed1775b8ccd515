#include "commands/compare/comparison_stop.h"

#include <algorithm>

namespace tokenpace::compare {

bool ComparisonStop::enough(const ComparedSide& before, const ComparedSide& after) {
  if (enough_) return true;
  const std::int64_t requests = before.observations.requests() + after.observations.requests();
  const bool covered = period_of(before, after) >= CompareRule::least_period;
  if (std::exchange(period_covered_, covered) == covered && requests < next_look_) return false;
  next_look_ = requests + 1 + (requests / 4);
  return enough_ = look(before, after);
}

// Every look is a chance of a false alarm. So one that ends the measurement early needs much more
// evidence than the verdict itself does (Haybittle and Peto's rule).
bool ComparisonStop::look(const ComparedSide& before, const ComparedSide& after) const {
  constexpr double part_of_risk = 0.1;
  // One slow spell can fill a smaller sample, which then shows no sign of being a spell. And a
  // target that stalls on 7% of requests gets through this many unnoticed under once in 10,000.
  constexpr std::int64_t fewest = 200;
  constexpr Duration patience = 10min;
  const std::int64_t each = std::min(before.observations.requests(), after.observations.requests());
  const bool too_soon = each < fewest && period_of(before, after) < patience;
  // Failures take no time, so a target that mostly fails gets thousands of requests before the
  // other has had its share.
  const bool mostly_fails = after.observations.failed() >= fewest &&
                            after.observations.failed() > after.observations.succeeded();
  if (too_soon && !mostly_fails) return false;

  const PairComparison strict = compare_pair(before, after, rule_, part_of_risk * share_of_risk_);
  if (too_soon) return strict.failures == Shift::slower;
  if (strict.verdict == Shift::slower) return true;
  if (each < fewest) return false;
  if (strict.missing_gate(rule_)) return true;
  if (!period_covered_ || strict.looks_worse()) return false;
  if (each >= most_requests) return true;
  // A tail that is faster by itself may only have met no slow spell yet.
  const bool settled =
      strict.verdict == Shift::same ||
      (strict.verdict == Shift::faster && std::ranges::any_of(strict.changes, [&](const Change& c) {
         return c.gates && c.verdict == Shift::faster &&
                (c.figure.percent == 50 || !rule_.gates.empty());
       }));
  return settled && compare_pair(before, after, rule_, share_of_risk_).verdict == strict.verdict;
}

}  // namespace tokenpace::compare
