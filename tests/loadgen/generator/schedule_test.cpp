// Tests of when a run with a budget and no load sends its requests.
#include "loadgen/generator/schedule.h"

#include <array>

#include "support/expect.h"

namespace tokenpace::loadgen {
namespace {

constexpr Instant first_sent{2h};

// One request has been answered, in 100 ms, and the second was sent a second after it.
Schedule after_one_reply() {
  Schedule schedule(schedule_rule(parse_budget("ttft=5s,total=20s"), 2min, 1s, 1));
  schedule.sent(first_sent);
  schedule.answered(100ms);
  schedule.sent(first_sent + 1s);
  return schedule;
}

TEST(Schedule, SendsOneRequestInEachInterval) {
  Schedule schedule(schedule_rule(parse_budget("chat"), 2min, 1s, 1));
  schedule.sent(first_sent);
  for (int i = 1; i < 100; ++i) {
    const Instant due = schedule.next({});
    EXPECT_GE(due, first_sent + (i * 1s));
    EXPECT_LT(due, first_sent + ((i + 1) * 1s));
    schedule.sent(due);
  }
}

TEST(Schedule, WaitsForARequestOnlyUntilItIsLate) {
  const std::array silent{PendingRequest{first_sent + 1s}};
  EXPECT_EQ(after_one_reply().next(silent), first_sent + 6s);
  const std::array streaming{PendingRequest{first_sent + 1s, first_sent + 10s}};
  EXPECT_EQ(after_one_reply().next(streaming), first_sent + 15s);
  const std::array endless{PendingRequest{first_sent + 1s, first_sent + 19s}};
  EXPECT_EQ(after_one_reply().next(endless), first_sent + 21s);
}

TEST(Schedule, DoesNotPileOntoAServerThatIsAlwaysLate) {
  Schedule schedule(schedule_rule(parse_budget("voice-turn"), 2min, 1s, 1));
  schedule.sent(first_sent);
  schedule.answered(4s, 2s);
  schedule.sent(first_sent + 5s);
  EXPECT_EQ(schedule.next(std::array{PendingRequest{first_sent + 5s}}), first_sent + 17s);
}

TEST(Schedule, GoesOnAtItsUsualPaceThroughAStall) {
  Schedule schedule = after_one_reply();
  schedule.sent(first_sent + 6s);
  const std::array open{PendingRequest{first_sent + 1s}, PendingRequest{first_sent + 6s}};
  EXPECT_LT(schedule.next(open), first_sent + 7s);
}

TEST(Schedule, LetsTheQueueAfterAStallDrain) {
  const std::array open{PendingRequest{first_sent + 1s, first_sent + 8s},
                        PendingRequest{first_sent + 2s}};
  EXPECT_EQ(after_one_reply().next(open), first_sent + 13s);
}

TEST(Schedule, SendsNoSecondRequestBeforeItKnowsHowLongOneTakes) {
  Schedule schedule(schedule_rule(parse_budget("voice"), 2min, 1s, 1));
  schedule.sent(first_sent);
  EXPECT_EQ(schedule.next(std::array{PendingRequest{first_sent}}), Instant::max());
}

}  // namespace
}  // namespace tokenpace::loadgen
