#pragma once
// A model's share of right answers, and the tests that compare it.
#include <cstdint>
#include <map>

#include "results/summary/verdict.h"
#include "stats/percentile.h"

namespace tokenpace::results {

// A share of right answers: graded, or the user's own figure.
struct Quality {
  double value = 0;
  std::map<std::int64_t, bool> grades;  // by case; empty for the user's figure
  std::int64_t cases = 0;  // in the file, which an evaluation that ended early did not reach

  [[nodiscard]] std::int64_t right() const;
  [[nodiscard]] stats::Interval interval() const;
};

// Is the share shown to reach `least`, or to fall short, each at a 5% risk?
Verdict quality_verdict(std::int64_t right, std::int64_t graded, double least);
Verdict quality_verdict(const Quality& quality, double least);

// By a sign test on the cases where just one was right, if both were graded.
bool differ_clearly(const Quality& a, const Quality& b);

}  // namespace tokenpace::results
