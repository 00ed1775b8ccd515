// Tests of the stop rules.
#include "loadgen/runner/stopping.h"

#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::loadgen {
namespace {

std::optional<StopReason> stop(Conditions conditions, const results::Observations& observations,
                               Duration elapsed = 1s) {
  const auto budget =
      conditions.budget ? std::optional(parse_budget(*conditions.budget)) : std::nullopt;
  choose_stop_rule(conditions, budget);
  return decide_stop(conditions, budget, observations, elapsed).stop;
}

results::Observations slow(std::int64_t count, double ttft_ms = 900) {
  return observe(count, [&](std::int64_t id) { return good_record(id, ttft_ms); });
}

TEST(Stopping, ABudgetStopsOnceDecidedUnlessTheUserSetALimit) {
  EXPECT_EQ(stop({.budget = "voice"}, observe_good(72)), std::nullopt);
  EXPECT_EQ(stop({.budget = "voice"}, observe_good(73)), StopReason::decided);
  EXPECT_EQ(stop({.budget = "voice", .max_requests = 500}, observe_good(400)), std::nullopt);
}

TEST(Stopping, APassWaitsForTheFullLoad) {
  EXPECT_EQ(stop({.concurrency = 100, .budget = "voice"}, observe_good(299)), std::nullopt);
  EXPECT_EQ(stop({.concurrency = 100, .budget = "voice"}, observe_good(300)), StopReason::decided);
  const Conditions ramped{.concurrency = 2, .ramp_ms = 200'000, .budget = "voice"};
  EXPECT_EQ(stop(ramped, observe_good(199)), std::nullopt);
  EXPECT_EQ(stop(ramped, observe_good(200)), StopReason::decided);
}

TEST(Stopping, AFailWaitsForTenRequestsButNotForLong) {
  EXPECT_EQ(stop({.budget = "voice"}, slow(9)), std::nullopt);
  EXPECT_EQ(stop({.budget = "voice"}, slow(10)), StopReason::decided);
  EXPECT_EQ(stop({.budget = "voice"}, slow(3), 20s), StopReason::decided);
}

TEST(Stopping, GivesUpOnAClauseThatNoReplyHasAFigureFor) {
  const auto buffered = observe(73, [](std::int64_t id) {
    Record record = good_record(id);
    record.tps.reset();
    return record;
  });
  EXPECT_EQ(stop({.budget = "voice"}, buffered), StopReason::undecidable);
}

TEST(Stopping, GivesUpOnlyOnFailuresThatWillLast) {
  const auto failures = [](int status) {
    return observe(10, [=](std::int64_t id) { return failed_record(id, status); });
  };
  EXPECT_EQ(stop({.max_requests = 1000}, failures(401)), StopReason::failing);
  EXPECT_EQ(stop({.max_requests = 1000}, failures(503)), std::nullopt);
}

TEST(Stopping, AQuickRunStartsNoRequestThatWouldEndAfterHalfAMinute) {
  EXPECT_EQ(stop({}, slow(1, 9'500), 15s), std::nullopt);
  EXPECT_EQ(stop({}, slow(1, 9'500), 21s), StopReason::limit);
  EXPECT_EQ(stop({}, results::Observations(), 16s), StopReason::limit);
}

TEST(Stopping, CapsAndTimeoutGrowWithTheBudget) {
  Conditions conditions;
  choose_stop_rule(conditions, parse_budget("ttft.p99=1s"));
  EXPECT_EQ(conditions.max_requests, 5'000);
  EXPECT_EQ(default_timeout(parse_budget("voice")), 2min);
  EXPECT_EQ(default_timeout(parse_budget("report")), 10min);
}

TEST(Stopping, AnOpenLoopRunsLongEnoughForABacklogToShow) {
  EXPECT_EQ(stop({.rate = 1, .budget = "voice"}, observe_good(80), 9s), std::nullopt);
  EXPECT_EQ(stop({.rate = 1, .budget = "voice"}, observe_good(80), 10s), StopReason::decided);
}

TEST(Stopping, TheUsersOwnQuotaEndsTheWaitForAVerdict) {
  const auto limited = observe(10, [](std::int64_t id) {
    Record record = id == 3 ? failed_record(id, 429) : good_record(id);
    if (id == 3) record.quota = QuotaHit::rate;
    return record;
  });
  EXPECT_EQ(stop({.budget = "voice"}, limited), StopReason::undecidable);
}

TEST(Stopping, AQuickRunRepeatsNoneOfTheUsersPrompts) {
  Conditions conditions{.prompt_count = 7};
  choose_stop_rule(conditions, std::nullopt);
  EXPECT_EQ(conditions.max_requests, 7);
}

}  // namespace
}  // namespace tokenpace::loadgen
