#include "stats/miss_rate.h"

#include <array>
#include <cmath>
#include <span>

#include "stats/tails.h"

namespace tokenpace::stats {
namespace {

// An alternative to "the miss rate is the allowed one", as a multiple of the allowed rate's odds.
struct Rival {
  double odds_ratio, weight;
};

// Weighted towards "never misses", so that a sound endpoint passes a p95 clause in 73 requests.
constexpr std::array<Rival, 5> better{
    {{0, 0.3}, {0.19, 0.25}, {0.39, 0.25}, {0.64, 0.12}, {0.8, 0.08}}};
constexpr std::array<Rival, 5> worse{{{1.35, 0.2}, {2, 0.2}, {4, 0.2}, {15, 0.2}, {200, 0.2}}};

// A weighted mean of likelihood ratios is a non-negative supermartingale while the true rate is
// on the allowed rate's other side. By Ville's inequality, the chance that it ever reaches 1/risk
// is then at most `risk`, however often it is looked at.
bool rivals_win(const Evidence& evidence, const RateTest& test, std::span<const Rival> rivals) {
  double mixture = 0;
  for (const Rival& rival : rivals) {
    if (rival.odds_ratio == 0 && evidence.misses > 0) continue;
    const double per_trial = -std::log1p(test.allowed * (rival.odds_ratio - 1));
    const double from_misses =
        evidence.misses > 0 ? evidence.misses * std::log(rival.odds_ratio) : 0;
    mixture += rival.weight * std::exp((evidence.trials * per_trial) + from_misses);
  }
  return mixture * test.risk >= 1;
}

}  // namespace

bool shows_rate_below(const Evidence& evidence, const RateTest& test) {
  if (test.looks == Looks::repeated) return rivals_win(evidence, test, better);
  return chance_of_at_most(evidence.misses, evidence.trials, test.allowed) <= test.risk;
}

bool shows_rate_above(const Evidence& evidence, const RateTest& test) {
  if (test.looks == Looks::repeated) return rivals_win(evidence, test, worse);
  return chance_of_at_least(evidence.misses, evidence.trials, test.allowed) <= test.risk;
}

std::optional<std::int64_t> trials_needed(double rate, const RateTest& test) {
  const auto decides = [&](std::int64_t count) {
    const auto trials = static_cast<double>(count);
    const Evidence evidence{.trials = trials, .misses = rate * trials};
    return rate < test.allowed ? shows_rate_below(evidence, test)
                               : shows_rate_above(evidence, test);
  };
  std::int64_t too_few = 0;
  std::int64_t enough = 10'000'000;
  if (!decides(enough)) return std::nullopt;
  while (enough - too_few > 1) {
    const std::int64_t middle = (too_few + enough) / 2;
    (decides(middle) ? enough : too_few) = middle;
  }
  return enough;
}

}  // namespace tokenpace::stats
