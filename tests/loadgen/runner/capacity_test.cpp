// Tests of the capacity search.
#include <cmath>

#include "loadgen/runner/capacity_search.h"
#include "results/summary/load_checks.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::loadgen {
namespace {

results::Bracket search(const SearchRange& range,
                        const std::function<results::CapacityPoint(const SearchStep&)>& server) {
  results::Bracket known;
  while (const auto step = next_step(known, range)) {
    results::CapacityPoint& point = known.points.emplace_back(server(*step));
    point.load = step->load;
    point.confirming = step->confirming;
    known = results::bracket_of(known.points);
  }
  return known;
}

auto passing_up_to(double limit) {
  return [limit](const SearchStep& step) {
    return results::CapacityPoint{.verdict = step.load <= limit ? results::Verdict::pass
                                                                : results::Verdict::fail};
  };
}

TEST(Capacity, IsFoundWithinTenPercentFromBelowOrAboveAndConfirmed) {
  for (const double limit : {1, 2, 7, 37, 500}) {
    for (const SearchRange range : {SearchRange{1, 1'024, true}, SearchRange{50, 1'024, true},
                                    SearchRange{5, 1'024, false}}) {
      const results::Bracket found = search(range, passing_up_to(limit));
      EXPECT_LE(found.passed, limit);
      EXPECT_LE(found.failed, std::max(found.passed.value_or(0) * 1.1,
                                       found.passed.value_or(0) + (range.whole ? 1 : 0)));
      EXPECT_TRUE(found.confirmed && found.failed > limit);
      EXPECT_LE(found.points.size(), 14);
    }
  }
}

TEST(Capacity, ALuckyPassDoesNotSurviveItsConfirmation) {
  const results::Bracket found = search(
      {1, 64}, [](const SearchStep& step) { return passing_up_to(step.confirming ? 6 : 8)(step); });
  EXPECT_EQ(std::tuple(found.passed, found.failed, found.confirmed), std::tuple(6, 7, true));
}

TEST(Capacity, UndecidedIsNeitherAPassNorAFailure) {
  const results::Bracket found = search({1, 64}, [](const SearchStep& step) {
    return step.load > 4 && step.load < 8 ? results::CapacityPoint{} : passing_up_to(4)(step);
  });
  EXPECT_EQ(std::tuple(found.passed, found.undecided, found.failed), std::tuple(4, 5, 8));
}

TEST(Capacity, LooksAboveALoadThatWasOnlyTooSlowToJudge) {
  const results::Bracket found = search({1, 64}, [](const SearchStep& step) {
    return step.load < 4 ? results::CapacityPoint{.starved = true} : passing_up_to(8)(step);
  });
  EXPECT_EQ(found.passed, 8);
}

TEST(Capacity, EndsAtEitherEndOfItsRange) {
  EXPECT_EQ(search({1, 100}, passing_up_to(1e9)).passed, 100);
  const results::Bracket none = search({8, 100, false}, passing_up_to(0));
  EXPECT_EQ(std::tuple(none.passed, none.failed), std::tuple(std::nullopt, 0.125));
}

// One server with exponential service, at this share of what it can do.
results::Observations queue_at(double utilisation, std::uint64_t seed) {
  Random random(seed);
  double arrived_ms = 0;
  double free_ms = 0;
  return observe(1'000, [&](std::int64_t id) {
    arrived_ms += 10 * random.gamma(1);
    free_ms = std::max(free_ms, arrived_ms) + (10 * utilisation * random.gamma(1));
    Record record = good_record(id, free_ms - arrived_ms);
    record.duration_ms = free_ms - arrived_ms;
    record.scheduled_at = record.started_at =
        WallTime{} + std::chrono::microseconds{std::llround(arrived_ms * 1e3)};
    return record;
  });
}

TEST(Backlog, IsSeenInAnOverloadedQueueAndNotInABusyOne) {
  const auto seen_in_100 = [](double utilisation) {
    int seen = 0;
    for (int seed = 0; seed < 100; ++seed)
      seen += results::backlog_growth({.rate = 100}, queue_at(utilisation, seed)) ? 1 : 0;
    return seen;
  };
  EXPECT_LE(seen_in_100(0.8), 1);
  EXPECT_GE(seen_in_100(1.2), 95);
}

TEST(Backlog, IsSeenBehindRepliesThatAreFarLongerThanTheWait) {
  const results::Observations observations = observe(100, [](std::int64_t id) {
    Record record = good_record(id, 100 + (60 * static_cast<double>(id)));
    *record.duration_ms += 60'000;
    return record;
  });
  EXPECT_NEAR(results::backlog_growth({.rate = 1}, observations).value_or(0), 60, 1);
}

TEST(Backlog, ThatOnlyTheRunAtP99ShowsUndoesThePass) {
  const auto point = [](CapacityRole role, double utilisation) {
    return results::summarise(
        {.conditions = {.rate = 100, .budget = "ttft=60s", .capacity_role = role},
         .ending = StopReason::limit},
        queue_at(utilisation, 1));
  };
  std::vector results{point(CapacityRole::search, 0.5)};
  EXPECT_EQ(results::capacities_in(results).front().as_budgeted.passed, 100);
  results.push_back(point(CapacityRole::search_p99, 1.3));
  EXPECT_EQ(results::capacities_in(results).front().as_budgeted.passed, std::nullopt);
}

TEST(Backlog, FailsAPointOfASearchThatItsFiguresWouldPass) {
  ResultInfo info{.conditions = {.rate = 100, .budget = "ttft=60s"}, .ending = StopReason::limit};
  const results::Observations overloaded = queue_at(1.3, 1);
  EXPECT_THAT(to_json(results::summarise(info, overloaded).warnings), HasSubstr("growing_backlog"));
  info.conditions.capacity_role = CapacityRole::search;
  EXPECT_EQ(results::summarise(info, overloaded).judgement.value_or(results::Judgement{}).verdict,
            results::Verdict::fail);
}

TEST(Capacity, AtP99KeepsTheStricterOfTwoClausesOnOneMetric) {
  EXPECT_EQ(tightened(parse_budget("voice,ttfo.p99<2s,total.p99.9<9s"), 99),
            "ttfo.p99<=300ms,tps.p99>=100,total.p99<=2000ms,total.p99.9<=9000ms");
}

}  // namespace
}  // namespace tokenpace::loadgen
