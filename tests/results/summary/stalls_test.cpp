#include "results/summary/stalls.h"

#include "results/render/wording.h"
#include "support/expect.h"
#include "support/stall_trials.h"

namespace tokenpace::results {
namespace {

using testing::HasSubstr;

Conditions for_a_time(std::int64_t users, Duration time) {
  Conditions conditions = stall_conditions(users);
  conditions.max_duration_ms = to_ms(time);
  return conditions;
}

ResultSummary one_run(const StallingServer& server, const Conditions& conditions) {
  return StallTrial(server, conditions, 1).run();
}

TEST(Stalls, ASoundServerPassesInAMinuteOnTheFewestRequests) {
  const ResultSummary result = one_run({}, stall_conditions(0));
  EXPECT_EQ(result.judgement->verdict, Verdict::pass);
  EXPECT_EQ(result.requests, 73);
  EXPECT_THAT(result.period_s.value_or(0), testing::AllOf(testing::Ge(60), testing::Lt(70)));
  EXPECT_THAT(verdict_sentence(result), HasSubstr("cannot rule out a stall"));
}

TEST(Stalls, AGivenLoadIsPausedForProbesAndSendsNoMoreThanItMust) {
  StallTrial trial({}, stall_conditions(8), 1);
  const ResultSummary result = trial.run();
  EXPECT_EQ(result.judgement->verdict, Verdict::pass);
  EXPECT_EQ(trial.most_open(), 8U);
  EXPECT_LE(result.requests, 73 + (2 * 8));  // those open at the end, and those that overtook
  EXPECT_TRUE(result.judgement->passes_by_probes());
  EXPECT_GE(result.period_s, 60);
}

TEST(Stalls, AnEngineThatAnswersInTimeNeverHasTwoRequests) {
  for (const Duration stream : {50ms, 1'500ms, 8'000ms}) {
    StallTrial trial({.stream = stream, .one_slot = true}, stall_conditions(0), 1);
    EXPECT_EQ(trial.run().judgement->verdict, Verdict::pass);
    EXPECT_EQ(trial.most_open(), 1U);
  }
}

TEST(Stalls, AnEngineThatIsAlwaysLateIsNotBuriedInRequests) {
  const ResultSummary result =
      one_run({.first_token = 2s, .stream = 10s, .one_slot = true}, stall_conditions(0));
  EXPECT_EQ(result.judgement->verdict, Verdict::fail);
  EXPECT_LT(result.ttft_ms.max, 3'000);
}

TEST(Stalls, AServerThatFreezesForATenthOfTheTimeDoesNotPass) {
  for (const std::int64_t users : {0, 1, 8}) {
    for (const bool streams : {false, true}) {
      const StallingServer server{.freeze = 2'300ms, .holds_streams = streams};
      EXPECT_EQ(run_stall_trials(server, stall_conditions(users), 5, 1).pass, 0) << users;
    }
  }
}

TEST(Stalls, AServerThatFreezesForAFifthOfTheTimeFails) {
  const StallingServer server{.freeze = 3s, .every = 15s, .holds_streams = false};
  for (const std::int64_t users : {0, 8})
    EXPECT_GT(run_stall_trials(server, stall_conditions(users), 10, 1).fail, 0.85) << users;
}

TEST(Stalls, AServerThatTurnsSlowInsideTheMinuteFails) {
  for (const std::int64_t users : {0, 1, 8}) {
    const ResultSummary result = one_run({.slow_after = 30s}, stall_conditions(users));
    EXPECT_EQ(result.judgement->verdict, Verdict::fail) << users;
  }
}

TEST(Stalls, ConcurrencyOneCannotTellAFreezeFromASlowRequest) {
  const StallingServer server{.first_token = 20ms, .stream = 20ms, .freeze = 2s, .every = 4s};
  const ResultSummary result = one_run(server, for_a_time(1, 20s));
  const ClauseVerdict& clause = result.judgement->clauses.front();
  EXPECT_LT(clause.misses * 20, clause.requests);
  EXPECT_NEAR(clause.stalls.hidden_misses /
                  (clause.stalls.hidden_misses + static_cast<double>(clause.requests)),
              0.4, 0.1);
  EXPECT_EQ(result.judgement->verdict, Verdict::undecided);
  EXPECT_THAT(verdict_sentence(result),
              HasSubstr("At concurrency 1, a stall looks like a slow request"));
}

TEST(Stalls, SeveralRequestsHeldTogetherShowThatTheServerFroze) {
  const StallingServer server{.first_token = 20ms, .stream = 20ms, .freeze = 2s, .every = 4s};
  const ResultSummary result = one_run(server, for_a_time(4, 30s));
  EXPECT_EQ(result.judgement->verdict, Verdict::fail);
  EXPECT_THAT(verdict_sentence(result), HasSubstr("stalls, and so misses"));
}

TEST(Stalls, AFreezeInTheMiddleOfEveryOpenStreamIsNoPass) {
  const StallingServer server{.first_token = 10ms, .stream = 2s, .freeze = 3s, .every = 15s};
  EXPECT_EQ(run_stall_trials(server, for_a_time(4, 2min), 5, 1).pass, 0);
}

TEST(Stalls, ProbesGiveNoPassForAFreezeThatOnlyLongerRepliesWouldFeel) {
  const StallingServer server{.stream = 1s, .freeze = 1'800ms, .every = 15s};
  for (const char* budget : {"total=2s", "gap=500ms", "tps=50"})
    EXPECT_EQ(run_stall_trials(server, stall_conditions(32, budget), 3, 1).pass, 0) << budget;
}

TEST(Stalls, AServerThatHoldsOnlyLaterTokensDoesNotPass) {
  const StallingServer server{.stream = 200ms, .freeze = 8s, .holds_first_tokens = false};
  for (const char* budget : {"total=1s", "gap=400ms", "tps=100"}) {
    for (const std::int64_t users : {0, 4}) {
      Conditions conditions = stall_conditions(users, budget);
      EXPECT_NE(one_run(server, conditions).judgement->verdict, Verdict::pass) << budget;
      conditions.max_duration_ms = 60'000;
      EXPECT_NE(one_run(server, conditions).judgement->verdict, Verdict::pass) << budget;
    }
  }
}

TEST(Stalls, ABacklogThatGrowsSlowlyAndSteadilyFails) {
  const auto observed = observe(
      120, [](std::int64_t id) { return good_record(id, 400 + (10 * static_cast<double>(id))); });
  const ResultInfo info{.conditions = {.concurrency = std::nullopt, .rate = 1, .budget = "ttft=5s"},
                        .ending = StopReason::limit};
  EXPECT_EQ(summarise(info, observed).judgement->verdict, Verdict::fail);
}

TEST(Stalls, OneRequestInAHundredThatIsSlowOnItsOwnPasses) {
  const StallingServer server{.first_token = 50ms, .stream = 50ms, .slow_share = 0.01};
  for (const Conditions& conditions :
       {stall_conditions(0), stall_conditions(4), for_a_time(4, 1min)})
    EXPECT_GT(run_stall_trials(server, conditions, 10, 1).pass, 0.85);
}

TEST(Stalls, RequestsThatHangUntilTheirTimeoutHideAnOutage) {
  const auto observed = observe(200, [](std::int64_t id) {
    if (id < 199) return good_record(id);
    Record record = failed_record(id);
    record.status = Status::timeout;
    record.duration_ms = 120'000;
    return record;
  });
  const Judgement judgement = judge(parse_budget("batch"), observed, stats::Looks::once, {});
  EXPECT_EQ(judgement.verdict, Verdict::undecided);
  EXPECT_NEAR(judgement.clauses[0].stalls.hidden_misses, 199.5, 0.1);
  const Conditions open_loop{.concurrency = std::nullopt, .rate = 1};
  EXPECT_EQ(judge(parse_budget("batch"), observed, stats::Looks::once, open_loop).verdict,
            Verdict::pass);
}

}  // namespace
}  // namespace tokenpace::results
