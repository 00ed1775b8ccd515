// Tests of the statistical methods.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.h"
#include "stats/clustering.h"
#include "stats/miss_rate.h"
#include "stats/percentile.h"
#include "support/expect.h"

namespace tokenpace::stats {
namespace {

std::vector<double> one_to(std::size_t n) {
  std::vector<double> values(n);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

TEST(Percentile, InterpolatesLinearly) {
  EXPECT_DOUBLE_EQ(percentile(one_to(10), 95), 9.55);
  EXPECT_DOUBLE_EQ(percentile(one_to(4), 50), 2.5);
  EXPECT_DOUBLE_EQ(percentile(one_to(1), 99), 1);
}

TEST(Percentile, TheIntervalOfAMedianOf100IsRanks40To61) {
  EXPECT_EQ(percentile_interval(one_to(100), 50), (Interval{40, 61}));
}

TEST(Percentile, ATailIsUnboundedUntilThereAreEnoughSamples) {
  EXPECT_FALSE(percentile_interval(one_to(71), 95).high);
  EXPECT_EQ(percentile_interval(one_to(72), 95).high, 72);
  EXPECT_FALSE(percentile_interval(one_to(367), 99).high);
  EXPECT_EQ(percentile_interval(one_to(368), 99).high, 368);
  EXPECT_FALSE(percentile_interval(one_to(71), 5).low);
  EXPECT_FALSE(percentile_interval(one_to(100), 95, 2).high);
}

TEST(Percentile, IntervalsCoverTheTruth95TimesIn100) {
  Random random(1);
  int covered = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<double> values(200);
    std::ranges::generate(values, [&] { return -std::log(1 - random.uniform()); });
    std::ranges::sort(values);
    const Interval interval = percentile_interval(values, 95);
    covered += interval.low <= std::log(20) && std::log(20) <= interval.high ? 1 : 0;
  }
  EXPECT_GE(covered, 950);
  EXPECT_LE(covered, 990);
}

TEST(MissRate, FewestRequestsThatCanPass) {
  EXPECT_EQ(trials_needed(0, {}), 59);
  EXPECT_EQ(trials_needed(0, {.allowed = 0.01}), 299);
  EXPECT_EQ(trials_needed(0, {.looks = Looks::repeated}), 73);
  EXPECT_FALSE(trials_needed(0.05, {}));
}

// Follows every path of 1,000 requests at exactly the allowed rate, with a test after each.
double chance_of_ever(bool (*concludes)(const Evidence&, const RateTest&), const RateTest& test) {
  std::vector<double> by_misses{1};
  double concluded = 0;
  for (int trials = 1; trials <= 1000; ++trials) {
    if (by_misses.size() < 130) by_misses.push_back(0);
    for (std::size_t k = by_misses.size(); k-- > 0;) {
      by_misses[k] = (by_misses[k] * 0.95) + (k > 0 ? by_misses[k - 1] * 0.05 : 0);
      if (concludes({static_cast<double>(trials), static_cast<double>(k)}, test)) {
        concluded += std::exchange(by_misses[k], 0);
      }
    }
  }
  return concluded;
}

TEST(MissRate, OnlyTheRepeatedTestKeepsItsRiskUnderRepeatedLooks) {
  EXPECT_LE(chance_of_ever(shows_rate_below, {.looks = Looks::repeated}), 0.05);
  EXPECT_LE(chance_of_ever(shows_rate_above, {.looks = Looks::repeated}), 0.05);
  EXPECT_GT(chance_of_ever(shows_rate_below, {.looks = Looks::once}), 0.15);
}

TEST(Clustering, IndependentEventsRarelyCountAsClustered) {
  Random random(2);
  int alarms = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<bool> events(300);
    std::generate(events.begin(), events.end(), [&] { return random.chance(0.05); });
    alarms += cluster_size(events) > 1 ? 1 : 0;
  }
  EXPECT_LE(alarms, 30);
}

TEST(Clustering, FindsStreaksAndBusyStretches) {
  std::vector<bool> streaks(1000);
  std::vector<bool> stretch(1000);
  for (std::size_t i = 0; i < 1000; ++i) {
    streaks[i] = i % 100 < 5;
    stretch[i] = i < 100 && i % 2 == 0;
  }
  EXPECT_NEAR(cluster_size(streaks), 8.5, 0.1);
  EXPECT_GT(cluster_size(stretch), 10);
  EXPECT_EQ(cluster_size(std::vector<bool>(50, true)), 1);
}

}  // namespace
}  // namespace tokenpace::stats
