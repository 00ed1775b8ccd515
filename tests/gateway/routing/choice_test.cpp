#include "gateway/routing/choice.h"

#include <gtest/gtest.h>

namespace tokenpace::routing {
namespace {

TEST(Choice, ATargetThatMayBeFullGivesWayOnlyToAnEmptierReplicaThatIsAboutAsQuick) {
  const Option busy{.known = true,
                    .likely = true,
                    .wait_ms = 100,
                    .in_flight = 4,
                    .may_be_full = true,
                    .model = 7};
  const Option emptier{
      .index = 1, .known = true, .wait_ms = 400, .idle_wait_ms = 110, .in_flight = 1, .model = 7};
  const auto chosen = [&](const auto& change) {
    std::array options{busy, emptier};
    change(options[0], options[1]);
    Random random(1);
    return best_of(options, random).index;
  };
  EXPECT_EQ(chosen([](Option&, Option&) {}), 1);
  EXPECT_EQ(chosen([](Option& first, Option&) { first.may_be_full = false; }), 0);
  EXPECT_EQ(chosen([](Option&, Option& second) { second.model = 8; }), 0);
  EXPECT_EQ(chosen([](Option&, Option& second) { second.idle_wait_ms = 400; }), 0);
}

TEST(Choice, APromptThatNoTargetHoldsDoesNotQueueAtTheOneThatItsHashDraws) {
  Option full{.known = true, .likely = true, .wait_ms = 100, .idle_wait_ms = 100, .in_flight = 3};
  full.model = 7;
  full.cold_wait_ms = 100;
  Option emptier = full;
  emptier.index = emptier.draw = 1;
  emptier.in_flight = 2;
  full.draw = 9;
  Random random(1);
  EXPECT_EQ(best_of(std::array{full, emptier}, random).index, 0);
  full.may_be_full = true;
  EXPECT_EQ(best_of(std::array{full, emptier}, random).index, 1);
}

}  // namespace
}  // namespace tokenpace::routing
