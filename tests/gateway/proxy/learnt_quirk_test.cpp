#include "gateway/proxy/learnt_quirk.h"

#include <gtest/gtest.h>

namespace tokenpace::gateway {
namespace {

TEST(LearntQuirk, HoldsForOneTenantAndThenIsTestedAgain) {
  LearntQuirk quirk;
  const Instant at{1h};
  EXPECT_FALSE(quirk.holds_for(1, at));
  quirk.learn(1, at);
  EXPECT_FALSE(quirk.holds_for(2, at));
  quirk.learn(2, at + 1s);
  EXPECT_TRUE(quirk.holds_for(1, at + LearntQuirk::believed_for - 1ns));
  EXPECT_FALSE(quirk.holds_for(1, at + LearntQuirk::believed_for));
}

}  // namespace
}  // namespace tokenpace::gateway
