// Tests of dividing a load between ranks.
#include "loadgen/generator/share.h"

#include <gtest/gtest.h>

#include "loadgen/generator/rate_limiter.h"

namespace tokenpace::loadgen {
namespace {

TEST(Share, EveryTaskHasOneOwnerWhoCountsIt) {
  for (const auto& [ranks, seats] : {std::pair{1, 1}, {3, 3}, {2, 3}, {4, 10}}) {
    std::vector<std::int64_t> owned(ranks);
    for (std::int64_t task = 0; task < 50; ++task) {
      int owners = 0;
      for (Share share{0, ranks, seats}; share.rank < ranks; ++share.rank) {
        EXPECT_EQ(share.of(task), owned[share.rank]);
        if (!share.owns(task)) continue;
        ++owners;
        EXPECT_EQ(share.reach(++owned[share.rank]), task + 1);
      }
      EXPECT_EQ(owners, 1);
    }
  }
}

TEST(Share, ARankWithTwiceTheVirtualUsersSendsTwiceTheRequests) {
  EXPECT_EQ((Share{0, 2, 3}).of({.requests = 90}, 1).requests, 60);
  EXPECT_EQ((Share{1, 2, 3}).of({.requests = 90}, 1).requests, 30);
}

TEST(Share, LimitsAddUpAndOnlyOneTaskIsCutShort) {
  const SendLimits whole{.warmup = 7, .requests = 103, .tasks = 11};
  std::array<std::int64_t, 4> sums{};
  for (Share share{0, 3, 4}; share.rank < 3; ++share.rank) {
    const SendLimits own = share.of(whole, 5);
    sums[0] += own.warmup;
    sums[1] += own.requests.value();
    sums[2] += own.tasks.value();
    sums[3] += own.requests.value() % 5 != 0 ? 1 : 0;
  }
  EXPECT_EQ(sums, (std::array<std::int64_t, 4>{7, 103, 11, 1}));
}

TEST(Share, ARoundThatOthersShareEndsAtOneMomentForAll) {
  const Instant began{1h};
  RequestLimiter request_limiter({.duration = 10s});
  request_limiter.open_round(std::nullopt, began);
  ASSERT_TRUE(request_limiter.begin(1, began + 4s));
  EXPECT_FALSE(request_limiter.spent(began + 10s - 1ns));
  EXPECT_TRUE(request_limiter.spent(began + 10s));
}

TEST(Share, FourRanksTogetherKeepToOneQuota) {
  RateLimiter rate_limiter({.rpm = 100});
  rate_limiter.keep_to(0.25);
  int sent = 0;
  for (Instant at{1h}; at < Instant{1h + 1min}; at += 10ms)
    sent += std::holds_alternative<RateLimiter::Pass>(rate_limiter.admit({}, at)) ? 1 : 0;
  EXPECT_LE(4 * sent, 100);
  EXPECT_GE(4 * sent, 92);
}

}  // namespace
}  // namespace tokenpace::loadgen
