#include "gateway/routing/prefix_index.h"

#include <gtest/gtest.h>

namespace tokenpace::routing {
namespace {

constexpr Instant start{1h};
constexpr std::array<PrefixMark, 3> first_prompt{{{11, 100}, {22, 200}, {33, 300}}};
constexpr std::array<PrefixMark, 3> second_prompt{{{11, 100}, {22, 200}, {44, 350}}};

TEST(PrefixIndex, FindsTheLongestThatIsSharedUntilItIsOld) {
  PrefixIndex index;
  EXPECT_EQ(index.longest(first_prompt, start).marks, 0U);
  index.add(first_prompt, start);
  EXPECT_EQ(index.longest(first_prompt, start).tokens, 300);
  EXPECT_EQ(index.longest(second_prompt, start + 5min).tokens, 200);
  EXPECT_EQ(index.longest(second_prompt, start + 5min).age, 5min);
  EXPECT_EQ(index.longest(first_prompt, start + PrefixIndex::longest_life).marks, 0U);
}

TEST(PrefixIndex, ForgetsOnlyWhatAFailedRequestAdded) {
  PrefixIndex index;
  index.add(first_prompt, start);
  index.add(second_prompt, start);
  index.take_back(second_prompt);
  EXPECT_EQ(index.longest(second_prompt, start).tokens, 200);
  EXPECT_EQ(index.longest(first_prompt, start).tokens, 300);
}

TEST(PrefixIndex, LearnsAtWhatAgeATargetLosesAPrefix) {
  PrefixIndex index;
  for (int i = 0; i < 50; ++i) index.correct(6min, 0);
  EXPECT_LT(index.kept_share(6min), 0.01);
  EXPECT_EQ(index.kept_share(4min), 1);
}

}  // namespace
}  // namespace tokenpace::routing
