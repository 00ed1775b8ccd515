#include "results/summary/verdict.h"

#include "results/summary/summary.h"
#include "support/expect.h"
#include "support/verdict_trials.h"

namespace tokenpace::results {
namespace {

Judgement judged(std::string_view budget, const Observations& observations) {
  return judge(parse_budget(budget), observations, stats::Looks::once, {});
}

// 100 requests, of which every `period`-th is changed by `change`.
Observations one_in(int period, auto change) {
  return observe(100, [&](std::int64_t id) {
    Record record = good_record(id);
    if (id % period == 0) change(record);
    return record;
  });
}

TEST(Verdict, FiftyNineWithoutAMissAreTheFewestThatPass) {
  const Judgement too_few = judged("voice", observe_good(58));
  EXPECT_EQ(too_few.verdict, Verdict::undecided);
  EXPECT_EQ(too_few.requests_needed, 59);
  EXPECT_EQ(judged("voice", observe_good(59)).verdict, Verdict::pass);
  EXPECT_EQ(judged("voice,ttft.p99=1s", observe_good(71)).requests_needed, 299);
}

TEST(Verdict, AValueOnTheLimitMeetsIt) {
  EXPECT_EQ(judged("ttft=100ms,tps=200", observe_good(59)).verdict, Verdict::pass);
  EXPECT_EQ(judged("ttft=99.999ms", observe_good(59)).verdict, Verdict::fail);
  EXPECT_EQ(judged("tps=200.1", observe_good(59)).verdict, Verdict::fail);
}

TEST(Verdict, QuickFailuresFailABudgetThatTheSuccessesMeet) {
  const Observations half = one_in(2, [](Record& record) { record = failed_record(record.id); });
  const Judgement judgement = judged("voice", half);
  EXPECT_EQ(judgement.verdict, Verdict::fail);
  EXPECT_EQ(judgement.clauses[judgement.deciding].clause.metric, Metric::success);
  for (const ClauseVerdict& clause : judgement.clauses) EXPECT_EQ(clause.misses, 50);
  EXPECT_EQ(judged("ttft.p50=1s", one_in(5, [](Record& r) { r = failed_record(r.id); })).verdict,
            Verdict::fail);
}

TEST(Verdict, ANullFirstOutputMissesAndANullRateIsLeftOut) {
  EXPECT_EQ(judged("ttfo=1s", one_in(1, [](Record& r) { r.ttfo_ms.reset(); })).verdict,
            Verdict::fail);
  EXPECT_EQ(judged("tps=1", one_in(4, [](Record& r) { r.tps.reset(); })).clauses[0].requests, 75);
  const Judgement none = judged("tps=1", one_in(1, [](Record& r) { r.tps.reset(); }));
  EXPECT_EQ(none.verdict, Verdict::undecided);
  EXPECT_EQ(none.requests_needed, std::nullopt);
}

TEST(Verdict, RepliesThatWereFarTooShortPassNoLimitOnAWholeReply) {
  const Observations cut_short = one_in(2, [](Record& record) { record.output_tokens = 10; });
  const Judgement judgement = judged("ttft=1s,total=1s", cut_short);
  EXPECT_EQ(judgement.verdict, Verdict::undecided);
  EXPECT_TRUE(judgement.clauses[judgement.deciding].optimistic);
  EXPECT_EQ(judged("ttft=1s", cut_short).verdict, Verdict::pass);
}

TEST(Verdict, RepeatedPromptsPassOnlyWhereTheServerCannotHaveCachedThem) {
  const auto verdict = [](CacheState cache, std::int64_t input_tokens) {
    const Observations observed = one_in(2, [&](Record& record) {
      record.repeated = true;
      record.cache = cache;
      record.input_tokens = record.asked_input_tokens = input_tokens;
    });
    return judge(parse_budget("chat"), observed, stats::Looks::once, {.cache_mode = "natural"})
        .verdict;
  };
  EXPECT_EQ(verdict(CacheState::unknown, 500), Verdict::undecided);
  EXPECT_EQ(verdict(CacheState::miss, 500), Verdict::pass);
  EXPECT_EQ(verdict(CacheState::unknown, 20), Verdict::pass);
}

TEST(Verdict, PromptsThatTheServerCutShortPassNoLimitOnAWait) {
  const Observations cut = one_in(1, [](Record& record) { record.input_tokens = 200; });
  EXPECT_EQ(judged("ttft=1s", cut).verdict, Verdict::undecided);
}

TEST(Verdict, AnImportPassesNoLimitOnAWaitThatItsToolLeftOut) {
  const auto verdict = [](const char* budget, const char* note) {
    const ResultInfo info{.conditions = {.budget = budget, .imported = "vLLM"},
                          .notes = {{note, ""}},
                          .ending = StopReason::limit};
    return summarise(info, observe_good(100)).judgement->verdict;
  };
  EXPECT_EQ(verdict("ttfo=1s", "ttfo_assumed"), Verdict::undecided);
  EXPECT_EQ(verdict("ttft=1s", "ttfo_assumed"), Verdict::pass);
  EXPECT_EQ(verdict("ttft=1s", "first_token_in_doubt"), Verdict::undecided);
  EXPECT_EQ(verdict("total=1s", "first_token_in_doubt"), Verdict::pass);
  EXPECT_EQ(verdict("total=1s", "cap_wait_missing"), Verdict::undecided);
}

TEST(Verdict, MoreClausesNeedMoreEvidenceToFail) {
  const Observations eleven =
      observe(100, [](std::int64_t id) { return good_record(id, id % 9 == 1 ? 400 : 100); });
  EXPECT_EQ(judged("ttft=300ms", eleven).verdict, Verdict::fail);
  EXPECT_EQ(judged("ttft=300ms,total=9s,tps=1,gap=1s", eleven).verdict, Verdict::undecided);
}

TEST(Verdict, MissesInOneBurstCountForLess) {
  const auto twenty_in_1000 = [](auto slow) {
    return judged("ttft=300ms", observe(1000, [&](std::int64_t id) {
                    return good_record(id, slow(id) ? 400 : 100);
                  }));
  };
  EXPECT_EQ(twenty_in_1000([](std::int64_t id) { return id % 50 == 0; }).verdict, Verdict::pass);
  EXPECT_EQ(twenty_in_1000([](std::int64_t id) { return id / 20 == 7; }).verdict,
            Verdict::undecided);
}

TEST(Verdict, AnOutageForHalfTheRunFails) {
  const auto outage =
      observe(200, [](std::int64_t id) { return id < 100 ? good_record(id) : failed_record(id); });
  EXPECT_EQ(judged("voice", outage).verdict, Verdict::fail);
}

TEST(Verdict, TheClientsOwnLatenessNeverFailsAServer) {
  const auto read_late = [](double lag_ms) {
    return judged("ttft=300ms", one_in(3, [&](Record& record) {
                    record.ttft_ms = 310;
                    record.timing_uncertain = true;
                    record.read_lag_ms = lag_ms;
                  }));
  };
  EXPECT_EQ(read_late(20).verdict, Verdict::undecided);
  EXPECT_TRUE(read_late(20).clauses[0].blurred);
  EXPECT_EQ(read_late(5).verdict, Verdict::fail);
}

TEST(Verdict, QuickRepliesCannotOvertakeASlowOneThatWasSentFirst) {
  Observations observations;
  for (std::int64_t id = 1; id < 100; ++id) observations.add(good_record(id));
  EXPECT_EQ(judged("voice", observations).clauses[0].requests, 0);
  Observations lost = observations;
  lost.close();
  EXPECT_EQ(judged("voice", lost).verdict, Verdict::undecided);
  observations.add(good_record(0));
  EXPECT_EQ(judged("voice", observations).clauses[0].requests, 100);
}

// At exactly the allowed rate, a pass and a fail each stand for the worst case of their kind.
TEST(WrongVerdicts, StayUnderFivePercentForAFixedNumberOfRequests) {
  const TrialShares shares = run_trials({.requests = 200}, 1500, 1);
  EXPECT_LE(shares.pass, 0.05);
  EXPECT_LE(shares.fail, 0.05);
  EXPECT_LE(run_trials({.clauses = 3, .requests = 200}, 500, 2).fail, 0.05);
}

TEST(WrongVerdicts, StayUnderFivePercentWhenStoppingEarly) {
  const TrialShares shares = run_trials({}, 600, 3);
  EXPECT_LE(shares.pass, 0.05);
  EXPECT_LE(shares.fail, 0.05);
}

TEST(WrongVerdicts, AreNotAvoidedByNeverDeciding) {
  EXPECT_GE(run_trials({.miss_rate = 0.01}, 100, 4).pass, 0.95);
  EXPECT_GE(run_trials({.miss_rate = 0.15}, 100, 5).fail, 0.95);
}

}  // namespace
}  // namespace tokenpace::results
