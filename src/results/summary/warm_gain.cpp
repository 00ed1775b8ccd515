#include "results/summary/warm_gain.h"

#include <algorithm>

namespace tokenpace::results {
namespace {

bool is_cold_twin(const ResultSummary& candidate, Conditions warm) {
  const Conditions& cold = candidate.info.conditions;
  warm.cache_mode = "cold";
  warm.cache_share = cold.cache_share;
  warm.series = cold.series;
  return candidate.ttft_ms.n > 0 && warm == cold;
}

bool apart(const stats::Interval& a, const stats::Interval& b) {
  return (a.high && b.low && *a.high < *b.low) || (b.high && a.low && *b.high < *a.low);
}

}  // namespace

std::vector<WarmGain> warm_gains_in(std::span<const ResultSummary> results) {
  std::vector<WarmGain> gains;
  for (std::size_t place = 0; place < results.size(); ++place) {
    const ResultSummary& warm = results[place];
    const Conditions& conditions = warm.info.conditions;
    if (conditions.cache_mode != "warm" || conditions.capacity_role || warm.ttft_ms.n == 0)
      continue;
    const Probes& probes = warm.info.probes;
    WarmGain gain{.result = place,
                  .cold_ttft_ms = probes.cold_ttft_ms.value_or(0),
                  .warm_ttft_ms = probes.warm_ttft_ms.value_or(0),
                  .hits_confirmed = 2 * warm.hit_ttft_ms.n > warm.ttft_ms.n};
    const auto cold = std::ranges::find_if(
        results, [&](const ResultSummary& other) { return is_cold_twin(other, conditions); });
    if (cold != results.end()) {
      gain.cold_ttft_ms = cold->ttft_ms.median();
      gain.warm_ttft_ms = warm.ttft_ms.median();
      gain.from_results = true;
      gain.clear = apart(cold->ttft_ms.at(50).interval, warm.ttft_ms.at(50).interval);
    }
    if (gain.cold_ttft_ms > 0 && gain.warm_ttft_ms > 0) gains.push_back(gain);
  }
  return gains;
}

}  // namespace tokenpace::results
