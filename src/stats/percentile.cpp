#include "stats/percentile.h"

#include <algorithm>
#include <cmath>

#include <boost/sort/pdqsort/pdqsort.hpp>
#include "stats/tails.h"

namespace tokenpace::stats {
namespace {

// How many samples, counted from one end, lie on or beyond the interval's bound at that end.
// `share` of the distribution lies between that end and the percentile.
std::size_t depth_of_bound(std::size_t n, double share, double cluster_size, double risk_per_end) {
  std::size_t safe = 0;
  std::size_t unsafe = n + 1;
  while (unsafe - safe > 1) {
    const std::size_t depth = (safe + unsafe) / 2;
    const double risk = chance_of_at_most(static_cast<double>(depth - 1) / cluster_size,
                                          static_cast<double>(n) / cluster_size, share);
    (risk <= risk_per_end ? safe : unsafe) = depth;
  }
  return safe;
}

}  // namespace

void sort(std::vector<double>& values) {
  boost::sort::pdqsort_branchless(values.begin(), values.end());
}

double percentile(std::span<const double> sorted, double percent) {
  const double rank = percent / 100 * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  const std::size_t above = std::min(below + 1, sorted.size() - 1);
  return std::lerp(sorted[below], sorted[above], rank - static_cast<double>(below));
}

std::optional<double> median(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  return select_percentile(values, 50);
}

Interval percentile_interval(std::span<const double> sorted, double percent, double cluster_size,
                             double risk_per_end) {
  const std::size_t n = sorted.size();
  const std::size_t from_low = depth_of_bound(n, percent / 100, cluster_size, risk_per_end);
  const std::size_t from_high = depth_of_bound(n, 1 - (percent / 100), cluster_size, risk_per_end);
  Interval interval;
  if (from_low > 0) interval.low = sorted[from_low - 1];
  if (from_high > 0) interval.high = sorted[n - from_high];
  return interval;
}

Interval share_interval(double events, double trials, double risk_per_end) {
  const auto least_share = [&](double count) {
    double low = 0;
    double high = 1;
    for (int halvings = 0; halvings < 40; ++halvings) {
      const double middle = (low + high) / 2;
      (chance_of_at_least(count, trials, middle) <= risk_per_end ? low : high) = middle;
    }
    return low;
  };
  return {least_share(events), 1 - least_share(trials - events)};
}

}  // namespace tokenpace::stats
