#include "gateway/techniques/keep_warm/warm_list.h"

#include "support/expect.h"

namespace tokenpace::gateway::keep_warm {
namespace {

struct Warming : testing::Test {
  void use(std::uint64_t prefix, double tokens) {
    list.note(prefix, tokens, 1, at, [&] { return WarmList::Ping{.tenant = prefix}; });
  }

  std::vector<std::uint64_t> due_after(Duration wait) {
    at += wait;
    std::vector<std::uint64_t> found;
    for (const WarmList::Ping& ping : list.take_due(4min, at)) found.push_back(ping.tenant);
    return found;
  }

  WarmList list;
  Instant at{100h};
};

TEST_F(Warming, APrefixEarnsItsPlaceByASecondUseAndLosesItToAWorthierOne) {
  use(1, 500);
  EXPECT_THAT(due_after(4min), IsEmpty());
  use(1, 500);
  EXPECT_THAT(due_after(4min - 1s), IsEmpty());
  EXPECT_THAT(due_after(1s), ElementsAre(1));
  use(2, 400);
  use(2, 400);
  EXPECT_THAT(due_after(4min), ElementsAre(1));
  use(2, 400);
  EXPECT_THAT(due_after(4min), ElementsAre(2));
}

TEST_F(Warming, OneThatNobodyUsesIsGivenUp) {
  use(1, 500);
  use(1, 500);
  std::size_t pings = 0;
  for (int i = 0; i < 50; ++i) pings += due_after(4min).size();
  EXPECT_EQ(pings, 12U);
}

TEST_F(Warming, NoTwentyFourHoursPassTheCap) {
  std::vector<Instant> spent;
  for (int i = 0; i < 2'000; ++i, at += 7min) {
    if (list.spend(0.25, 1, at)) spent.push_back(at);
  }
  ASSERT_GE(spent.size(), 36U);
  for (std::size_t i = 4; i < spent.size(); ++i) EXPECT_GE(spent[i] - spent[i - 4], 24h);
}

TEST_F(Warming, WhatAPingDidNotCostComesBack) {
  EXPECT_TRUE(list.spend(1, 1, at));
  EXPECT_FALSE(list.spend(0.5, 1, at));
  EXPECT_TRUE(list.spend(0, 1, at));
  list.refund(0.5, at);
  EXPECT_TRUE(list.spend(0.5, 1, at));
}

}  // namespace
}  // namespace tokenpace::gateway::keep_warm
