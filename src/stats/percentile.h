#pragma once
#include <optional>
#include <span>

namespace tokenpace::stats {

// Interpolates linearly between ranks. `sorted` must not be empty; `percent` runs from 0 to 100.
double percentile(std::span<const double> sorted, double percent);

// An end is absent where there are too few samples to bound it.
struct Interval {
  std::optional<double> low, high;

  bool operator==(const Interval&) const = default;
};

// A 95% interval for a percentile, from order statistics: it assumes no shape of distribution.
// `cluster_size` neighbours count as one sample.
Interval percentile_interval(std::span<const double> sorted, double percent,
                             double cluster_size = 1);

}  // namespace tokenpace::stats
