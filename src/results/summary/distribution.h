#pragma once
// The percentiles of one metric, with their intervals.
#include <array>
#include <cmath>
#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "results/summary/sample.h"
#include "stats/clustering.h"
#include "stats/percentile.h"

namespace tokenpace::results {

struct Percentile {
  int percent = 0;
  double value = 0;
  stats::Interval interval;
};

// One figure over the requests that succeeded and have it. With none, only `n` has meaning.
struct Distribution {
  static constexpr std::array percents{1, 5, 50, 95, 99};

  std::int64_t n = 0;
  double mean = 0, min = 0, max = 0;
  std::array<Percentile, percents.size()> percentiles{};
  // For drawing: the figure that these percentages of requests reach, towards its slow end.
  static constexpr std::array curve_percents{
      0.0,  5.0,  10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0, 75.0, 80.0,  85.0,  90.0, 92.5,
      95.0, 96.0, 97.0, 98.0, 98.5, 99.0, 99.5, 99.7, 99.8, 99.9, 99.95, 99.98, 99.99};
  std::array<double, curve_percents.size()> curve{};

  [[nodiscard]] const Percentile& at(int percent) const;
  [[nodiscard]] double median() const { return at(50).value; }
};

// Of the successful requests that have it.
double figure_of(const Sample& sample, auto figure) {
  return sample.status == Status::ok ? static_cast<double>(std::invoke(figure, sample))
                                     : Sample::unknown;
}

// Those of `items` whose figure is not NaN.
std::vector<double> values_of(const auto& items, auto figure) {
  std::vector<double> values;
  values.reserve(items.size());
  for (const auto& item : items) {
    if (const double value = figure(item); !std::isnan(value)) values.push_back(value);
  }
  return values;
}

std::vector<double> sorted_values(const auto& items, auto figure) {
  std::vector<double> values = values_of(items, figure);
  stats::sort(values);
  return values;
}

enum class SlowEnd : std::uint8_t { high, low };

Distribution distribution_of(std::span<const double> sorted, SlowEnd slow_end = SlowEnd::high);

// Values in send order show whether the slow ones cluster, which widens the intervals.
Distribution distribution_of(const std::deque<Sample>& samples, auto figure,
                             SlowEnd slow_end = SlowEnd::high) {
  const std::vector<double> sorted = sorted_values(samples, figure);
  Distribution result = distribution_of(sorted, slow_end);
  if (result.min == result.max) return result;

  std::vector<std::uint8_t> exceeded;  // how many of the percentiles each is above
  exceeded.reserve(sorted.size());
  for (const Sample& sample : samples) {
    const double value = figure(sample);
    if (std::isnan(value)) continue;
    int count = 0;
    for (const Percentile& percentile : result.percentiles)
      count += value > percentile.value ? 1 : 0;
    exceeded.push_back(static_cast<std::uint8_t>(count));
  }
  for (std::uint8_t level = 1; Percentile & percentile : result.percentiles) {
    percentile.interval = stats::percentile_interval(sorted, percentile.percent,
                                                     stats::cluster_size(exceeded, level++));
  }
  return result;
}

}  // namespace tokenpace::results
