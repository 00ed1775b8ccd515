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

}  // namespace
}  // namespace tokenpace::routing
