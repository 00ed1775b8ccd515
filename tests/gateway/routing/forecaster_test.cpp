#include "gateway/routing/forecaster.h"
#include "base/value.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <deque>

namespace tokenpace::routing {
namespace {

double real_ms(double tokens, double sigma, Random& random) {
  return (90 + (0.2 * tokens)) * std::exp(sigma * random.normal());
}

Forecaster steady(double ms, const Pace& pace = {}) {
  Forecaster forecaster;
  for (int i = 0; i < 100; ++i) {
    forecaster.learn_wait({.tokens = 100}, ms);
    forecaster.learn_pace(pace);
  }
  return forecaster;
}

TEST(Window, HoldsTheLatestValuesInOrder) {
  Window window(7);
  std::deque<double> latest;
  Random random(1);
  for (int i = 0; i < 500; ++i) {
    window.add(latest.emplace_back(random.next() % 9));
    if (latest.size() > 7) latest.pop_front();
    std::deque<double> sorted = latest;
    std::ranges::sort(sorted);
    for (std::size_t rank = 0; rank < sorted.size(); ++rank)
      ASSERT_EQ(window.at(rank), sorted[rank]);
  }
}

TEST(Forecaster, ItsP95CoversEachQuarterOfLengthsThoughTheirNoiseDiffers) {
  Forecaster forecaster;
  Random random(1);
  std::array<double, 4> covered{};
  constexpr int each = 2'500;
  for (int i = -400; i < 4 * each; ++i) {
    const int quarter = (i + 400) % 4;
    const WaitFeatures asked{.tokens = 64 * std::pow(4, quarter + random.uniform())};
    const double ms =
        real_ms(asked.tokens, 0.4 - (0.1 * quarter), random) + (random.chance(0.02) ? 1'500 : 0);
    if (i >= 0) covered.at(quarter) += ms <= forecaster.p95_ms(asked) ? 1.0 / each : 0;
    forecaster.learn_wait(asked, ms);
  }
  for (const double share : covered) EXPECT_NEAR(share, 0.95, 0.02);
}

TEST(Forecaster, FindsWhatLengthAndLoadCostDespiteStalls) {
  Forecaster forecaster;
  Random random(2);
  for (int i = 0; i < 1'000; ++i) {
    const WaitFeatures asked{.tokens = 4'000 * random.uniform(), .in_flight = 8 * random.uniform()};
    forecaster.learn_wait(asked, real_ms(asked.tokens, 0.1, random) + (30 * asked.in_flight) +
                                     (random.chance(0.05) ? 5'000 : 0));
  }
  EXPECT_NEAR(forecaster.wait_ms({.tokens = 10'000}, 0.5), 2'090, 200);
  EXPECT_NEAR(forecaster.wait_ms({.tokens = 100, .in_flight = 10}, 0.5), 410, 40);
}

TEST(Forecaster, BelievesThreeSlowRequestsButNotTwo) {
  Forecaster forecaster = steady(100);
  forecaster.learn_wait({.tokens = 100}, 900);
  forecaster.learn_wait({.tokens = 100}, 900);
  EXPECT_NEAR(forecaster.wait_ms({.tokens = 100}, 0.5), 100, 5);
  forecaster.learn_wait({.tokens = 100}, 900);
  EXPECT_NEAR(forecaster.wait_ms({.tokens = 100}, 0.5), 900, 50);
}

TEST(Forecaster, AWaitThatWasCutShortCountsAsAtLeastThatSlow) {
  Forecaster forecaster = steady(100);
  Random random(1);
  for (int i = 0; i < 5; ++i) forecaster.learn_wait_over({.tokens = 100}, 300, random);
  EXPECT_GE(forecaster.wait_ms({.tokens = 100}, 0.5), 300);
}

TEST(Forecaster, JudgesEveryClause) {
  const Forecaster thinker =
      steady(100, {.thinking_ms = 800, .tpot_ms = 20, .gap_ms = 50, .tokens = 101});
  const auto chance = [&](Metric metric, double limit, std::optional<double> cap = {}) {
    return thinker.chance({metric, 95, limit}, {.features = {.tokens = 100}, .output_cap = cap});
  };
  for (const auto& [metric, missed, met] : {std::tuple{Metric::ttft, 90, 110},
                                            {Metric::ttfo, 850, 950},
                                            {Metric::total, 2'000, 2'200},
                                            {Metric::tpot, 19, 21},
                                            {Metric::tps, 55, 45},
                                            {Metric::gap, 49, 51}}) {
    EXPECT_NEAR(chance(metric, missed), 0, 1e-9) << name_of(metric);
    EXPECT_NEAR(chance(metric, met), 1, 1e-9) << name_of(metric);
  }
  EXPECT_NEAR(chance(Metric::total, 500, 10), 1, 1e-9);
}

}  // namespace
}  // namespace tokenpace::routing
