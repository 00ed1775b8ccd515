#include "gateway/routing/simulated_route.h"

namespace tokenpace::routing {
namespace {

struct Tenants : Routing {
  Ticket& from(std::uint64_t tenant) { return ticket(Priority::standard, tenant); }

  // Which target it got. The first, which is preferred, ends it as `report` says.
  std::size_t call(std::uint64_t tenant, const Report& report = {.verdict = Verdict::served}) {
    Ticket& one = from(tenant);
    const Lease lease = granted(one);
    if (lease.index != 0 || report.verdict == Verdict::served) {
      finish(one, lease, 50);
    } else {
      dispatcher.release(one, lease, report, at += 1s);
    }
    return lease.index;
  }

  UpstreamState& best = add_target(1);
  UpstreamState& other = add_target(0);
};

TEST_F(Tenants, WhatTwoOfThemProvokeNeverMovesAThird) {
  clauses = parse_budget("ttft=300ms").clauses;
  const std::vector<Report> provoked{{.verdict = Verdict::failed},
                                     {.verdict = Verdict::hung},
                                     {.lacks_model = true},
                                     {.retry_after = 1min}};
  for (int i = 0; i < 30; ++i) call(0);
  for (int i = 0; i < 2'000; ++i) {
    call(1 + (random.next() % 2), provoked[random.next() % provoked.size()]);
    if (random.chance(0.1)) {
      ASSERT_EQ(call(0), 0U) << "step " << i;
    }
  }
}

TEST_F(Tenants, OnesOpenRequestsThatHangDoNotMakeATargetLookSlowToAnother) {
  clauses = parse_budget("ttft=300ms").clauses;
  for (int i = 0; i < 30; ++i) call(0);
  for (int i = 0; i < 10; ++i) granted(from(1));
  at += 10s;
  EXPECT_EQ(granted(from(1)).index, 0U);  // which tests it
  at += 2s;
  EXPECT_EQ(call(1), 1U);
  EXPECT_EQ(call(0), 0U);
  EXPECT_FALSE(best.health.ejected());
}

TEST_F(Tenants, ARunOfOnesTimeoutsLeavesTheForecastAlone) {
  clauses = parse_budget("ttft=300ms").clauses;
  for (int i = 0; i < 30; ++i) call(0);
  for (int i = 0; i < 200; ++i) call(1, {.verdict = Verdict::timed_out});
  EXPECT_EQ(call(0), 0U);
}

TEST_F(Tenants, ThreeThatFailEjectATargetForAllAndAnyAnswerRestoresIt) {
  for (const std::uint64_t tenant : {1, 2, 3})
    EXPECT_EQ(call(tenant, {.verdict = Verdict::failed}), 0U);
  EXPECT_TRUE(best.health.ejected());
  EXPECT_EQ(call(4), 1U);
  at += 1s;
  EXPECT_EQ(call(5), 0U);
  EXPECT_EQ(call(4), 0U);
}

TEST_F(Tenants, ThreeThatAreAskedToPausePauseAll) {
  for (const std::uint64_t tenant : {1, 2, 3}) EXPECT_EQ(call(tenant, {.retry_after = 1min}), 0U);
  EXPECT_EQ(call(4), 1U);
  at += 1min;
  EXPECT_EQ(call(4), 0U);
}

TEST_F(Tenants, ATargetThatOneCannotReachIsEjectedForAll) {
  for (int i = 0; i < 3; ++i) call(1, {.verdict = Verdict::failed, .unreachable = true});
  EXPECT_EQ(call(2), 1U);
}

TEST_F(Tenants, AModelThatWasDeniedIsAskedForAgain) {
  call(1, {.lacks_model = true});
  EXPECT_EQ(call(1), 1U);
  at += Health::denial_believed_for;
  EXPECT_EQ(call(1), 0U);
}

TEST_F(Tenants, OddModelNamesPushOutOnlyTheirOwnTenantsForecasts) {
  const auto ask = [&](std::uint64_t tenant, std::uint64_t model) {
    Ticket& one = from(tenant);
    one.route_request.model = model;
    finish(one, granted(one), 50);
  };
  ask(1, 1'000);
  ask(2, 1'001);
  ask(1, 1'001);
  for (std::uint64_t model = 0; model < 200; ++model) ask(2, model);
  ask(1, 1'002);
  EXPECT_EQ(best.models.size(), UpstreamState::most_models);
  for (const std::uint64_t model : {1'000, 1'001, 1'002, 199})
    EXPECT_NE(best.forecaster(Kind::streamed, model), nullptr) << model;
}

TEST_F(Tenants, EachHasItsOwnRetries) {
  const auto retries = [&](std::uint64_t tenant) {
    Ticket& one = from(tenant);
    granted(one);
    return std::holds_alternative<Lease>(dispatcher.retry(one, false, at));
  };
  while (retries(1)) continue;
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(retries(2));
}

TEST_F(Tenants, OneCannotSpendTheHedgesThatAnotherEarned) {
  route.hedge_spend = 0.1;
  const auto hedges = [&](std::uint64_t tenant) {
    Ticket& one = from(tenant);
    granted(one);
    return dispatcher.hedge(one, at) ? 1 : 0;
  };
  for (int i = 0; i < 100; ++i) granted(from(1));
  std::array<int, 2> got{};
  for (int i = 0; i < 100; ++i) got[0] += hedges(2);
  for (int i = 0; i < 10; ++i) got[1] += hedges(1);
  EXPECT_NEAR(got[0], 10, 1);
  EXPECT_EQ(got[1], 10);
}

TEST_F(Tenants, ManyThatAskOnceStayWithinTheRoutesHedgeSpend) {
  route.hedge_spend = 0.1;
  int hedges = 0;
  for (std::uint64_t tenant = 0; tenant < 1'000; ++tenant) {
    Ticket& one = from(tenant);
    granted(one);
    hedges += dispatcher.hedge(one, at) ? 1 : 0;
  }
  EXPECT_NEAR(hedges, 100, 1);
}

}  // namespace
}  // namespace tokenpace::routing
