// Tests of what the gateway says of the present, on a simulated clock.
#include "gateway/telemetry/route_health.h"

#include "gateway/console/live_headline.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::telemetry {
namespace {

class Present : public testing::Test {
 protected:
  // A hundred requests a second.
  void send(int requests, Record record, const std::optional<std::string>& budget = "ttft=300ms") {
    Conditions conditions;
    conditions.route = "chat";
    conditions.budget = budget;
    for (int i = 0; i < requests; ++i) {
      record.started_at = wall += 10ms;
      health.group_of(conditions).add(record, conditions, at += 10ms);
    }
  }
  void hang(int requests, double ms, std::optional<double> limit_ms = 300) {
    silent.assign(requests, {"chat", everyone, true, wall + 1ms, wall + 1ms, ms, limit_ms});
  }
  std::vector<RouteTrouble> troubles() { return health.troubles(routes, silent, at); }
  results::Headline headline() {
    return console::live_headline({troubles()}, console::Present{.last_ended_at = wall}, wall);
  }
  bool alerts() { return std::ranges::any_of(troubles(), &RouteTrouble::alerts); }

  RouteHealth health;
  std::vector<GatewayStatus::Route> routes{{"chat", "ttft=300ms"}};
  std::vector<SilentRequest> silent;
  WallTime wall{1'700'000'000s};
  Instant at;
};

TEST_F(Present, RequestsThatTheGatewayRefusedAsTheirClientsFaultAreNoOutage) {
  Record refused = failed_record(0, 403);
  refused.attempts = 0;
  send(1'000, refused);
  EXPECT_THAT(troubles(), IsEmpty());
}

TEST_F(Present, AnOutageShowsAtOnceHoweverManySucceededBefore) {
  send(5'900, good_record(0));
  EXPECT_THAT(troubles(), IsEmpty());
  send(20, failed_record(0, 502));
  EXPECT_EQ(headline().word, "BROKEN");
  EXPECT_EQ(headline().sentences.front(),
            "The route chat is failing: 20 of the last 20 requests failed, most recently with: "
            "HTTP 502. It began at 2023-11-14T22:14:19Z.");
  EXPECT_FALSE(alerts());
  at += 5s;
  EXPECT_TRUE(alerts());

  send(100, good_record(0));
  EXPECT_EQ(headline().word, "RECOVERING");
  EXPECT_FALSE(alerts());
  at += 1min;
  EXPECT_THAT(troubles(), IsEmpty());
}

TEST_F(Present, RequestsThatHangShowBeforeAnyHasEnded) {
  send(5'900, good_record(0));
  hang(1, 6'000);
  EXPECT_EQ(headline().word, "WAITING");
  EXPECT_FALSE(alerts());
  hang(8, 6'000);
  EXPECT_EQ(headline().word, "STALLED");
  EXPECT_THAT(headline().sentences.front(),
              HasSubstr("8 open requests have had nothing for up to 6 s"));
  EXPECT_TRUE(alerts());
  send(1, good_record(0));
  EXPECT_THAT(troubles(), IsEmpty());
}

TEST_F(Present, AStallOutlastsItsClientsUntilARequestSucceeds) {
  send(5'900, good_record(0));
  hang(3, 6'000);
  const WallTime began = troubles().at(0).alert.since;
  silent.clear();
  EXPECT_THAT(troubles(), IsEmpty());  // their streams may have gone on
  send(3, {.status = Status::cancelled});
  at += 1h;
  EXPECT_TRUE(alerts());
  EXPECT_THAT(headline().sentences.front(),
              HasSubstr("3 requests had nothing for up to 6 s, and none has succeeded since."));

  wall += 1h;
  hang(4, 7'000);
  EXPECT_EQ(troubles().at(0).alert.since, began);
  EXPECT_THAT(headline().sentences.front(), HasSubstr("have had nothing for up to 7 s"));
  send(1, good_record(0));
  EXPECT_THAT(troubles(), IsEmpty());
}

TEST_F(Present, AWaitWithinTheBudgetOrLikeTheUsualIsNoStall) {
  send(10, good_record(0, 2'000), std::nullopt);
  hang(8, 6'000, 30'000);
  EXPECT_THAT(troubles(), IsEmpty());
  hang(8, 19'000, std::nullopt);
  EXPECT_THAT(troubles(), IsEmpty());
  hang(8, 21'000, std::nullopt);
  EXPECT_TRUE(alerts());
}

TEST_F(Present, ABudgetThatAClientChoseRaisesNoAlertAndLapses) {
  send(1'000, good_record(0), "ttft=1ms");
  EXPECT_EQ(headline().word, "BROKEN");
  EXPECT_FALSE(alerts());
  at += present_window;
  EXPECT_EQ(headline().word, "IDLE");
}

TEST_F(Present, ATargetsRateLimitIsAFailure) {
  Record refused = failed_record(0, 429);
  refused.quota = QuotaHit::rate;
  send(1'000, refused);
  EXPECT_TRUE(alerts());
}

}  // namespace
}  // namespace tokenpace::telemetry
