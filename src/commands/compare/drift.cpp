#include "commands/compare/drift.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "stats/moments.h"
#include "stats/percentile.h"

namespace tokenpace::compare {
namespace {

// Rousseeuw and Croux's Qn: the lower quartile of the distances between values, scaled to a
// standard deviation. Values that fall into two tight groups have a small one.
double robust_deviation(const std::vector<double>& values) {
  std::vector<double> distances;
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) distances.push_back(std::abs(values[i] - values[j]));
  }
  return 2.22 * stats::select_percentile(distances, 25);
}

}  // namespace

// A history holds real changes too, which must not pass for drift. So it lowers the usual allowance
// only if all its runs agree, and raises it only if most of them disagree.
std::optional<double> learn_drift(std::span<const Medians> history, Metric metric) {
  constexpr std::size_t fewest_runs = 5;
  std::vector<double> levels;
  stats::Moments moments;
  for (const Medians& run : history) {
    const auto found = run.find(metric);
    if (found == run.end() || found->second <= 0) continue;
    moments.add(levels.emplace_back(std::log(found->second)));
  }
  if (levels.size() < fewest_runs) return std::nullopt;

  // A few runs can agree by luck, so the usual allowance counts as one more.
  const double usual = std::log1p(usual_drift);
  const double seen = 3 * std::numbers::sqrt2 * std::sqrt(moments.variance());
  const double by_all = std::sqrt(((usual * usual) + ((moments.n - 1) * seen * seen)) / moments.n);
  const double by_most = 2.5 * std::numbers::sqrt2 * robust_deviation(levels);
  return std::expm1(std::max(std::min(by_all, usual), by_most));
}

}  // namespace tokenpace::compare
