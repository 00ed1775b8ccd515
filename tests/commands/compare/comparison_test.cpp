#include "commands/compare/comparison.h"

#include "commands/compare/render.h"
#include "support/compare_trials.h"
#include "support/expect.h"

namespace tokenpace::compare {
namespace {

using Source = MadeUpServer;

// One side of a run that measured two targets alternately.
std::vector<ComparedSide> run_of(const Source& source, Random& random,
                                 std::int64_t requests = 300) {
  return {stored_run(source, random, requests)};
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
                                         Source{.correlation = 0.9}),
                         source_name);

TEST(Compare, FindsAShiftOfATenthNineTimesInTen) {
  const int found = verdicts_of({}, {.ttft_scale = 1.1}, 1'000)[Shift::slower];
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
  EXPECT_EQ(compared({.ttft_scale = 1.03}, 10'000).verdict, Shift::same);
  EXPECT_EQ(compared({.ttft_scale = 1.03}, 10'000, {.tolerance = 0.01}).verdict, Shift::slower);
  EXPECT_EQ(compared({.ttft_scale = 0.8}, 300).verdict, Shift::faster);
}

TEST(Compare, OnlyTheChosenFiguresGateButFailuresAlwaysDo) {
  const CompareRule rate_alone{.tolerance = 0.1, .gates = parse_figures("tps.p50")};
  EXPECT_EQ(compared({.ttft_scale = 2}, 300, rate_alone).verdict, Shift::same);
  EXPECT_EQ(compared({.ttft_scale = 0.5, .failure_rate = 0.1}, 300, rate_alone).verdict,
            Shift::slower);
  EXPECT_THAT(error_from([] { compared({}, 9, {.gates = parse_figures("task")}); }),
              HasSubstr("cannot decide the verdict"));
}

TEST(Compare, WarnsOfDifferentConditionsAndPairsUpASweep) {
  Random random(3);
  const auto at = [&](std::int64_t users, double scale) {
    ComparedSide side = run_of({.ttft_scale = scale}, random).front();
    side.info.conditions.concurrency = users;
    return side;
  };
  EXPECT_THAT(to_json(compare_results({at(1, 1)}, {at(8, 1)}, {}).warnings),
              HasSubstr("concurrency 1 and 8"));
  const Comparison sweep = compare_results({at(1, 1), at(8, 2)}, {at(8, 3), at(1, 1)}, {});
  EXPECT_EQ(sweep.pairs.size(), 2);
  EXPECT_EQ(sweep.deciding().after.conditions.concurrency, 8);
  EXPECT_EQ(sweep.deciding().verdict, Shift::slower);
}

TEST(Compare, TheWorstPairOfASweepDecidesAndIsNamed) {
  Random random(4);
  const auto sweep = [&](std::array<double, 3> scales) {
    std::vector<ComparedSide> sides;
    for (const double scale : scales) {
      sides.push_back(stored_run({.scale = scale}, random, 100));
      sides.back().info.conditions.concurrency = std::ssize(sides);
    }
    return sides;
  };
  const auto before = sweep({1, 1, 1});
  const Comparison comparison = compare_results(before, sweep({2.5, 21, 4}), {});
  EXPECT_EQ(&comparison.deciding(), &comparison.pairs[1]);
  EXPECT_EQ(headline_of(comparison).sentences.back(), "The worst of 3 pairs is at concurrency 2.");
}

TEST(Compare, StallsOnSevenInAHundredAreARegressionAndNeverPass) {
  for (const std::int64_t stored_requests : {0, 300}) {
    const VerdictCounts counts = count_verdicts({{}, {.stall_share = 0.07}, stored_requests}, 50);
    EXPECT_GE(counts.slower, 45) << stored_requests;
    EXPECT_EQ(counts.same + counts.faster, 0) << stored_requests;
  }
}

TEST(Compare, AFasterMedianDoesNotPassATailThatLooksFarWorse) {
  const auto stalling = [](std::int64_t id) { return good_record(id, id % 15 == 7 ? 2'000 : 50); };
  const PairComparison pair = compare_pair({.observations = observe_good(60)},
                                           {.observations = observe(60, stalling)}, {}, 1);
  EXPECT_EQ(pair.changes.front().verdict, Shift::faster);
  EXPECT_EQ(pair.verdict, Shift::undecided);
}

TEST(Compare, ATargetThatFreezesIsMeasuredUntilThatShows) {
  for (const double scale : {1.0, 0.2}) {
    const Source steady{.scale = scale, .sigma = 0.05};
    EXPECT_EQ(count_verdicts({steady, {.scale = scale, .sigma = 0.05, .freezes = true}}, 5).slower,
              5);
  }
}

TEST(Compare, ARunThatWasKilledIsNoPass) {
  const ComparedSide whole{.info = {.ending = StopReason::limit},
                           .observations = observe_good(300)};
  const ComparedSide killed{.observations = observe_good(300)};
  EXPECT_EQ(compare_pair(whole, killed, {}, 1).withheld, Withheld::cut_short);
  EXPECT_EQ(compare_pair(killed, whole, {}, 1).verdict, Shift::same);
}

TEST(Compare, OneRequestThatTookMuchOfAClosedLoopsTimeIsNoPass) {
  const auto verdict_with = [](Status status, double ms, std::optional<double> rate = {}) {
    const auto make = [&](std::int64_t id) {
      Record record = good_record(id, id == 100 ? ms : 100);
      if (id == 100) record.status = status;
      return record;
    };
    const ResultInfo info{.conditions = {.rate = rate}, .ending = StopReason::limit};
    return compare_pair({.info = info, .observations = observe_good(300)},
                        {.info = info, .observations = observe(300, make)}, {}, 1)
        .verdict;
  };
  EXPECT_EQ(verdict_with(Status::ok, 1'000), Shift::same);
  EXPECT_EQ(verdict_with(Status::ok, 60'000), Shift::undecided);
  EXPECT_EQ(verdict_with(Status::timeout, 60'000), Shift::undecided);
  EXPECT_EQ(verdict_with(Status::ok, 60'000, 1), Shift::same);
}

TEST(Compare, LookingAgainAndAgainRaisesFewFalseAlarms) {
  const VerdictCounts steady = count_verdicts({{.sigma = 0.05}, {.sigma = 0.05}}, 20);
  EXPECT_EQ(steady.same, 20);
  EXPECT_GE(steady.mean_requests, 200);
  const VerdictCounts bursty = count_verdicts({{.mean_burst = 5}, {.mean_burst = 5}}, 40);
  EXPECT_LE(bursty.slower + bursty.faster, 2);
}

TEST(Compare, ChoosingItsOwnLengthItPassesNothingOnFewRequestsOrSeconds) {
  Random random(5);
  const auto withheld = [&](double scale, std::int64_t requests) {
    const ComparedSide side = stored_run({.scale = scale, .sigma = 0}, random, requests);
    return compare_pair(side, side, {.until_decided = true}, 1).withheld;
  };
  EXPECT_EQ(withheld(1, 99), Withheld::too_few);
  EXPECT_EQ(withheld(0.5, 100), Withheld::too_brief);
  EXPECT_EQ(withheld(1, 100), std::nullopt);
}

TEST(Compare, AMeasurementThatWasInterruptedCanFailButNotPass) {
  ComparedSide after{.info = {.ending = StopReason::interrupted},
                     .observations = observe_good(300)};
  const ComparedSide before{.observations = observe_good(300)};
  EXPECT_EQ(compare_pair(before, after, {}, 1).verdict, Shift::undecided);
  after.observations = observe(300, [](std::int64_t id) { return good_record(id, 200); });
  EXPECT_EQ(compare_pair(before, after, {}, 1).verdict, Shift::slower);
}

TEST(Compare, RunsThatWanderAreNotSlowerButAQuarterIs) {
  EXPECT_GE(count_verdicts({{.scale = 0.94}, {.scale = 1.06}, 300}, 40).undecided, 38);
  EXPECT_EQ(count_verdicts({{}, {.scale = 1.25}, 300}, 40).slower, 40);
  EXPECT_EQ(count_verdicts({{.sigma = 0.05}, {.sigma = 0.05}, 300}, 10).same, 10);
}

TEST(Compare, LearnsDriftButNotFromRealChanges) {
  const auto drift_of = [](std::initializer_list<double> medians) {
    std::vector<Medians> history;
    for (const double ms : medians) history.push_back({{Metric::ttft, ms}});
    return learn_drift(history, Metric::ttft);
  };
  EXPECT_EQ(drift_of({100, 100, 100, 100}), std::nullopt);
  EXPECT_THAT(drift_of({100, 101, 99, 100, 101, 99}), testing::Optional(testing::Lt(0.09)));
  EXPECT_THAT(drift_of({100, 120, 85, 110, 78, 93}), testing::Optional(testing::Gt(0.4)));
  const auto usual = testing::Optional(testing::DoubleEq(usual_drift));
  EXPECT_THAT(drift_of({94, 106, 94, 106, 94, 106}), usual);
  EXPECT_THAT(drift_of({100, 200, 101, 201, 99, 199}), usual);
}

TEST(Compare, TwoTargetsThatFreezeTogetherDoNotDiffer) {
  const MadeUpServer shared{.freezes = true, .in_step = true};
  const VerdictCounts counts = count_verdicts({shared, shared}, 40);
  EXPECT_LE(counts.slower + counts.faster, 2);
}

TEST(Compare, FreezesThatHideEachOtherAreNoDifference) {
  const VerdictCounts counts = count_verdicts({{.freezes = true}, {.freezes = true}}, 40);
  EXPECT_LE(counts.slower + counts.faster, 4);
}

TEST(Compare, StopsSoonWhereTheSecondTargetMostlyFails) {
  const VerdictCounts counts = count_verdicts({{}, {.failure_rate = 0.99}}, 5);
  EXPECT_EQ(counts.slower, 5);
  EXPECT_LT(counts.mean_requests, 1'000);
}

}  // namespace
}  // namespace tokenpace::compare
