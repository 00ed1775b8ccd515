#include "gateway/routing/affinity.h"

#include <gtest/gtest.h>

#include <vector>

namespace tokenpace::routing {
namespace {

// The first has been measured, and has the system prompt. The others have had no request.
std::vector<Option> one_known_of_three() {
  return {{.index = 0,
           .known = true,
           .likely = true,
           .wait_ms = 100,
           .draw = 9,
           .held_tokens = 100,
           .uses = 20,
           .cold_wait_ms = 150},
          {.index = 1, .likely = true, .draw = 2},
          {.index = 2, .likely = true, .draw = 5}};
}

std::size_t chosen(const std::vector<Option>& options) {
  Random random(1);
  return best_of(options, random).index;
}

TEST(Affinity, ANewConversationTakesAnUntriedReplicaOnlyWhenTheKnownOneIsOverItsShare) {
  auto options = one_known_of_three();
  EXPECT_EQ(chosen(options), 0);
  options[0].in_flight = 1;
  EXPECT_EQ(chosen(options), 2);
  options[2].in_flight = 1;
  options[0].in_flight = 3;
  EXPECT_EQ(chosen(options), 1);
  options[1].in_flight = 1;
  EXPECT_EQ(chosen(options), 0);
}

TEST(Affinity, AnUntriedTargetDoesNotDisplaceOneThatIsLikelyToMeetTheBudget) {
  auto options = one_known_of_three();
  options[0].in_flight = 3;
  options[1].likely = options[2].likely = false;
  EXPECT_EQ(chosen(options), 0);
}

TEST(Affinity, AConversationStaysWithItsBusyReplicaBesideUntriedOnes) {
  auto options = one_known_of_three();
  options[0].in_flight = 3;
  options[0].uses = 1;
  EXPECT_EQ(chosen(options), 0);
}

TEST(Affinity, ASharedOpeningAloneIsNotWorthWaitingAtAnUntriedReplica) {
  std::vector<Option> options{
      {.index = 0, .likely = true, .in_flight = 1, .draw = 9, .held_tokens = 100, .uses = 1},
      {.index = 1, .likely = true, .draw = 2},
      {.index = 2, .likely = true, .draw = 1}};
  options[0].tokens = 500;
  EXPECT_EQ(chosen(options), 1);
  options[0].tokens = 120;
  EXPECT_EQ(chosen(options), 0);
}

TEST(Affinity, ANewConversationAvoidsAReplicaThatIsBetweenTurns) {
  std::vector<Option> options{{.index = 0, .likely = true, .draw = 9},
                              {.index = 1, .likely = true, .neglected = true, .draw = 2}};
  EXPECT_EQ(chosen(options), 1);
  options[0].neglected = true;
  EXPECT_EQ(chosen(options), 0);
}

}  // namespace
}  // namespace tokenpace::routing
