#include "results/summary/distribution.h"

#include <algorithm>
#include <numeric>

namespace tokenpace::results {

const Percentile& Distribution::at(int percent) const {
  return percentiles.at(std::ranges::find(percents, percent) - percents.begin());
}

Distribution distribution_of(std::span<const double> sorted, SlowEnd slow_end) {
  Distribution result{.n = std::ssize(sorted)};
  if (result.n == 0) return result;
  result.min = sorted.front();
  result.max = sorted.back();
  result.mean = std::accumulate(sorted.begin(), sorted.end(), 0.0) / static_cast<double>(result.n);
  for (std::size_t i = 0; const int percent : Distribution::percents) {
    result.percentiles.at(i++) = {.percent = percent,
                                  .value = stats::percentile(sorted, percent),
                                  .interval = stats::percentile_interval(sorted, percent)};
  }
  for (std::size_t i = 0; const double percent : Distribution::curve_percents)
    result.curve.at(i++) =
        stats::percentile(sorted, slow_end == SlowEnd::high ? percent : 100 - percent);
  return result;
}

}  // namespace tokenpace::results
