#include "analysis/comparison.h"

#include <cmath>

#include "core/random.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace {
namespace {

struct Source {
  double scale = 1;
  double failure_rate = 0;
  double mean_burst =
      0;             // a tenth of requests fall in bursts of this length, and take twice as long
  double drift = 0;  // how much of the last request's noise the next one keeps
};

std::vector<ComparedSide> run_of(const Source& source, Random& random,
                                 std::int64_t requests = 300) {
  constexpr double sigma = 0.15;
  bool in_burst = source.mean_burst > 0 && random.chance(0.1);
  double noise = random.normal();
  return {{.run = "r",
           .info = {.ending = Ending::limit},
           .observations = observe(requests, [&](std::int64_t id) {
             if (source.mean_burst > 0 &&
                 random.chance((in_burst ? 1 : 1.0 / 9) / source.mean_burst))
               in_burst = !in_burst;
             noise = (source.drift * noise) +
                     (std::sqrt(1 - (source.drift * source.drift)) * random.normal());
             if (random.chance(source.failure_rate)) return failed_record(id);
             const double slow = in_burst ? 2 : 1;
             Record record = good_record(id, 200 * source.scale * slow * std::exp(sigma * noise));
             record.tpot_ms = 5 * slow * std::exp(sigma * random.normal());
             record.tps = 1e3 / *record.tpot_ms;
             record.max_gap_ms = 8 * slow * std::exp(3 * sigma * random.normal());
             record.total_ms = *record.ttft_ms + (100 * *record.tpot_ms);
             return record;
           })}};
}

// How many of these pairs get each verdict.
std::map<Shift, int> verdicts_of(const Source& before, const Source& after, int pairs) {
  Random random(1);
  std::map<Shift, int> counts;
  for (int i = 0; i < pairs; ++i) {
    const auto first = run_of(before, random);
    ++counts[compare_results(first, run_of(after, random), {}).deciding().verdict];
  }
  return counts;
}

class OneSource : public testing::TestWithParam<Source> {};

TEST_P(OneSource, RaisesAtMostFiftyFalseAlarmsInAThousandPairs) {
  auto counts = verdicts_of(GetParam(), GetParam(), 1'000);
  std::cout << "false alarms: " << counts[Shift::slower] + counts[Shift::faster] << '\n';
  EXPECT_LE(counts[Shift::slower] + counts[Shift::faster], 50);
}

std::string source_name(const testing::TestParamInfo<Source>& each) {
  return std::array{"Independent", "Failing", "ShortBursts", "LongBursts", "Drifting"}.at(
      each.index);
}

INSTANTIATE_TEST_SUITE_P(Compare, OneSource,
                         testing::Values(Source{}, Source{.failure_rate = 0.03},
                                         Source{.mean_burst = 5}, Source{.mean_burst = 30},
                                         Source{.drift = 0.9}),
                         source_name);

TEST(Compare, FindsAShiftOfATenthNineTimesInTen) {
  const int found = verdicts_of({}, {.scale = 1.1}, 1'000)[Shift::slower];
  std::cout << "found: " << found << '\n';
  EXPECT_GE(found, 900);
}

PairComparison compared(const Source& after, std::int64_t requests, const CompareRule& rule = {}) {
  Random random(2);
  const auto before = run_of({}, random, requests);
  return compare_results(before, run_of(after, random, requests), rule).deciding();
}

TEST(Compare, SameTakesEvidenceAndUndecidedSaysHowMuch) {
  const PairComparison few = compared({}, 40);
  EXPECT_EQ(few.verdict, Shift::undecided);
  ASSERT_GT(few.requests_needed, 40);
  EXPECT_EQ(compared({}, 3'000).verdict, Shift::same);
}

TEST(Compare, KnowsWhichTailWouldHaveAnIntervalAsTheOneGate) {
  const Figure tail{Metric::ttft, 95};
  int hints = 0;
  for (const std::int64_t requests : {40, 90, 110, 130, 160, 1'000}) {
    const auto change_under = [&](const CompareRule& rule) {
      const PairComparison pair = compared({}, requests, rule);
      return *std::ranges::find(pair.changes, tail, &Change::figure);
    };
    const Change shared = change_under({});
    const Change alone = change_under({.gates = {tail}});
    EXPECT_EQ(shared.bounded_only_alone, !shared.ratio.interval.high && alone.ratio.interval.high)
        << requests;
    hints += shared.bounded_only_alone ? 1 : 0;
  }
  EXPECT_GT(hints, 0);
}

TEST(Compare, ACertainShiftInsideTheToleranceIsNoRegression) {
  EXPECT_EQ(compared({.scale = 1.03}, 10'000).verdict, Shift::same);
  EXPECT_EQ(compared({.scale = 1.03}, 10'000, {.tolerance = 0.01}).verdict, Shift::slower);
  EXPECT_EQ(compared({.scale = 0.8}, 300).verdict, Shift::faster);
}

TEST(Compare, OnlyTheChosenFiguresGateButFailuresAlwaysDo) {
  const CompareRule rate_alone{.tolerance = 0.1, .gates = parse_figures("tps.p50")};
  EXPECT_EQ(compared({.scale = 2}, 300, rate_alone).verdict, Shift::same);
  EXPECT_EQ(compared({.scale = 0.5, .failure_rate = 0.1}, 300, rate_alone).verdict, Shift::slower);
  EXPECT_THAT(error_from([] { compared({}, 9, {.gates = parse_figures("task")}); }),
              HasSubstr("cannot gate"));
}

TEST(Compare, WarnsOfDifferentConditionsAndPairsUpASweep) {
  Random random(3);
  const auto at = [&](std::int64_t callers, double scale) {
    ComparedSide side = run_of({.scale = scale}, random).front();
    side.info.conditions.concurrency = callers;
    return side;
  };
  EXPECT_THAT(to_json(compare_results({at(1, 1)}, {at(8, 1)}, {}).warnings),
              HasSubstr("concurrency 1 and 8"));
  const Comparison sweep = compare_results({at(1, 1), at(8, 2)}, {at(8, 3), at(1, 1)}, {});
  EXPECT_EQ(sweep.pairs.size(), 2);
  EXPECT_EQ(sweep.deciding().after.conditions.concurrency, 8);
  EXPECT_EQ(sweep.deciding().verdict, Shift::slower);
}

}  // namespace
}  // namespace tokenpace
