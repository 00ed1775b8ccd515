#include <gtest/gtest.h>

#include "gateway/techniques/verify/daily_cap.h"
#include "support/made_up_trials.h"

namespace tokenpace::made_up {
namespace {

using results::Arm;
using results::TrialVerdict;

TEST(Trial, EqualRoutesGoOnAndASlowerOneStops) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    EXPECT_EQ(stop_of_a_trial({.share = 0.5, .between_conversations = 1, .turns = 12}, 1'000, seed),
              std::nullopt);
    EXPECT_TRUE(stop_of_a_trial({.slower_by = 2}, 300, seed));
    EXPECT_TRUE(stop_of_a_trial({.more_failures = 0.5}, 300, seed));
  }
}

// `make` is given each record, its arm and its number.
results::TrialFinding finding_of(const auto& make) {
  results::TrialLog log;
  Random random(1);
  for (std::int64_t i = 0; i < 4'000; ++i) {
    const Arm arm = i % 2 == 0 ? Arm::baseline : Arm::candidate;
    Record record{.status = Status::ok};
    record.started_at = WallTime(1s * i);
    record.trial_group = i % 1'000;
    record.ttft_ms = record.ttfo_ms = 100 * std::exp(0.1 * random.normal());
    record.cost_usd = 0.002;
    make(record, arm == Arm::candidate, i);
    record.total_ms = record.ttft_ms;
    log.add(arm, record, {}, parse_budget("ttft=200ms").clauses);
  }
  return log.finding(0.05);
}

TEST(Trial, ACheaperRouteWinsOnlyWhereItIsShownNoSlower) {
  const auto cheaper = [](double slower_by) {
    return finding_of([&](Record& record, bool candidate, std::int64_t /*number*/) {
      if (!candidate) return;
      record.cost_usd = 0.001;
      record.ttft_ms = record.ttfo_ms = *record.ttft_ms * slower_by;
    });
  };
  EXPECT_EQ(cheaper(1).verdict, TrialVerdict::better);
  EXPECT_NEAR(cheaper(1).changes.back().change, -0.5, 1e-9);
  EXPECT_EQ(cheaper(1.05).verdict, TrialVerdict::undecided);
  EXPECT_EQ(cheaper(1.2).verdict, TrialVerdict::worse);
}

TEST(Trial, AQuickerMedianDoesNotExcuseATailOutsideTheBudget) {
  const auto found = finding_of([](Record& record, bool candidate, std::int64_t number) {
    if (candidate) record.ttft_ms = record.ttfo_ms = number % 11 == 0 ? 400 : 50;
  });
  EXPECT_EQ(found.changes.front().verdict, TrialVerdict::better);
  EXPECT_EQ(found.verdict, TrialVerdict::worse);
}

TEST(Trial, OneConversationIsNoEvidenceHoweverLong) {
  const auto found = finding_of([](Record& record, bool candidate, std::int64_t /*number*/) {
    record.trial_group = candidate ? 1 : 2;
    if (candidate) record.ttft_ms = record.ttfo_ms = 900;
  });
  EXPECT_EQ(found.verdict, TrialVerdict::undecided);
}

TEST(Trial, ACascadeIsNotCreditedWithTheCostOfItsFastAnswerAlone) {
  const auto found = finding_of([](Record& record, bool candidate, std::int64_t /*number*/) {
    if (candidate) std::tie(record.applied, record.cost_usd) = std::pair("cascade", 0.0001);
  });
  EXPECT_NE(found.changes.back().metric, results::TrialMetric::cost);
  EXPECT_EQ(found.verdict, TrialVerdict::same);
}

TEST(Verify, ALongGoodRecordDoesNotHideAModelThatTurnsWrong) {
  EXPECT_LE(pause_of_a_model({0.95, 0}, 100'000, 50, 1).value(), 10);
  EXPECT_EQ(pause_of_a_model({0.9, 0.9}, 0, 20'000, 1), std::nullopt);
}

TEST(Verify, OpenChecksCountAgainstTheCapAndANewDayResetsIt) {
  using enum gateway::verify::DailyCap::Answer;
  gateway::verify::DailyCap cap;
  const WallTime noon(std::chrono::days(20'000) + 12h);
  const auto ask = [&](std::chrono::hours later = {}) {
    return cap.reserve(0.01, 1, noon + later).first;
  };
  EXPECT_EQ(ask(), granted);
  EXPECT_EQ(ask(), refused);  // until one has shown what they really cost
  cap.settle(0.01, 0.3);
  EXPECT_EQ(ask(), granted);
  EXPECT_EQ(ask(), granted);
  EXPECT_EQ(ask(), first_refusal_today);
  cap.settle(0.3, 0.3);
  cap.settle(0.3, 0.3);
  EXPECT_EQ(ask(11h), refused);
  EXPECT_EQ(ask(12h), granted);
}

}  // namespace
}  // namespace tokenpace::made_up
