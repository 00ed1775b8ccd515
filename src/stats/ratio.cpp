#include "stats/ratio.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "stats/tails.h"

namespace tokenpace::stats {
namespace {

// Few and long, so that one batch spans a burst.
std::ptrdiff_t batches_in(std::span<const double> series) {
  return std::min<std::ptrdiff_t>(std::ssize(series), series.size() < 1'000 ? 10 : 20);
}

// How much more the share above `level` varies between batches than it would for independent
// samples.
double inflation_at(std::span<const double> series, double level) {
  const auto above = [level](double value) { return value > level; };
  const double rate = static_cast<double>(std::ranges::count_if(series, above)) /
                      static_cast<double>(series.size());
  const std::ptrdiff_t batches = batches_in(series);
  if (rate == 0 || batches < 2) return 1;
  double sum = 0;
  for (std::ptrdiff_t batch = 0; batch < batches; ++batch) {
    const auto first = series.begin() + (std::ssize(series) * batch / batches);
    const auto last = series.begin() + (std::ssize(series) * (batch + 1) / batches);
    const double expected = rate * static_cast<double>(last - first);
    const double excess = static_cast<double>(std::count_if(first, last, above)) - expected;
    sum += excess * excess / (expected * (1 - rate));
  }
  return sum / static_cast<double>(batches - 1);
}

struct Side {
  Side(std::span<const double> series, double percent) : sorted(series.begin(), series.end()) {
    std::ranges::sort(sorted);
    value = percentile(sorted, percent);
    inflation = inflation_at(series, value);
  }

  std::vector<double> sorted;
  double value = 0, inflation = 1;
};

}  // namespace

// Each side's order-statistic interval, joined on the log scale by recovering their variances
// (Zou and Donner's MOVER).
std::optional<Ratio> percentile_ratio(std::span<const double> before, std::span<const double> after,
                                      double percent, double risk) {
  if (before.empty() || after.empty()) return std::nullopt;
  const Side a(before, percent);
  const Side b(after, percent);
  if (a.value <= 0 || b.value <= 0) return std::nullopt;
  Ratio ratio{.before = a.value, .after = b.value};
  const auto degrees = static_cast<double>(batches_in(before) + batches_in(after) - 2);
  if (degrees < 1) return ratio;

  // A run that happened to meet no burst is no surer for that than the one that did.
  const double pooled = std::max((a.inflation + b.inflation) / 2, 1.0);
  const double end_risk = risk_with_estimated_spread(risk / 2, degrees);
  const Interval of_a = percentile_interval(a.sorted, percent, pooled, end_risk);
  const Interval of_b = percentile_interval(b.sorted, percent, pooled, end_risk);
  if (of_b.low > 0 && of_a.high) {
    ratio.interval.low = ratio.value() / std::exp(std::hypot(std::log(b.value / *of_b.low),
                                                             std::log(*of_a.high / a.value)));
  }
  if (of_a.low > 0 && of_b.high) {
    ratio.interval.high = ratio.value() * std::exp(std::hypot(std::log(*of_b.high / b.value),
                                                              std::log(a.value / *of_a.low)));
  }
  return ratio;
}

}  // namespace tokenpace::stats
