#pragma once
// The mean and variance of a stream of values.

#include <algorithm>
#include <cmath>

namespace tokenpace::stats {

// A running mean and variance, by Welford's method.
struct Moments {
  double n = 0, mean = 0, squares = 0;

  void add(double value) {
    const double step = value - mean;
    mean += step / ++n;
    squares += step * (value - mean);
  }
  [[nodiscard]] double variance() const { return squares / std::max(n - 1, 1.0); }
};

// Is the mean of `group` above that of `baseline` by more than the baseline's own noise explains?
inline bool clearly_above(const Moments& group, const Moments& baseline, double sigmas = 3) {
  return group.n > 0 && baseline.n > 1 &&
         group.mean - baseline.mean >
             sigmas * std::sqrt(baseline.variance() * ((1 / group.n) + (1 / baseline.n)));
}

}  // namespace tokenpace::stats
