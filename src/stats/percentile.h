#pragma once
// Percentiles, and confidence intervals for percentiles and proportions.

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

namespace tokenpace::stats {

void sort(std::vector<double>& values);  // none of them NaN

// Interpolates linearly between ranks. `sorted` must not be empty; `percent` runs from 0 to 100.
double percentile(std::span<const double> sorted, double percent);

// The same without sorting: it only reorders `values`, which must not be empty.
template <class T>
double select_percentile(std::vector<T>& values, double percent) {
  const double rank = percent / 100 * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(rank);
  std::nth_element(values.begin(), below, values.end());
  const auto above = below + 1 == values.end() ? below : std::min_element(below + 1, values.end());
  return std::lerp(static_cast<double>(*below), static_cast<double>(*above),
                   rank - std::floor(rank));
}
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
