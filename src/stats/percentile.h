#pragma once
#include <optional>
#include <span>
#include <vector>

namespace tokenpace::stats {

// Interpolates linearly between ranks. `sorted` must not be empty; `percent` runs from 0 to 100.
double percentile(std::span<const double> sorted, double percent);

std::optional<double> median(std::vector<double> values);  // nothing where there are none

// An end is absent where there are too few samples to bound it.
struct Interval {
  std::optional<double> low, high;

  bool operator==(const Interval&) const = default;
};

// An interval, by default of 95%, for a percentile, from order statistics: it assumes no shape of
// distribution. `cluster_size` neighbours count as one sample.
Interval percentile_interval(std::span<const double> sorted, double percent,
                             double cluster_size = 1, double risk_per_end = 0.025);

// The exact interval for a share, with this risk at each end. `trials` must be above zero.
Interval share_interval(double events, double trials, double risk_per_end = 0.025);

}  // namespace tokenpace::stats
