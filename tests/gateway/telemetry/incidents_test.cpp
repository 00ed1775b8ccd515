// Tests that replicas announce each incident once, on a simulated clock.
#include "gateway/telemetry/incidents.h"

#include <deque>

#include "base/json.h"
#include "support/expect.h"

namespace tokenpace::telemetry {
namespace {

class AlertingReplicas : public testing::Test {
 protected:
  struct Member {
    AlertLog log;
    bool sees_it_out = false, in_touch = true;
  };

  Member& start(bool has_webhook = true) {
    return members.emplace_back(
        Member{AlertLog({.id = std::to_string(++started), .started_at = at}, has_webhook)});
  }
  std::optional<std::vector<AlertState>> others_of(const Member& own) {
    std::vector<AlertState> states;
    for (const Member& other : members) {
      if (&other != &own && other.in_touch) states.push_back(other.log.state());
    }
    return own.in_touch ? std::optional(states) : std::nullopt;
  }
  void note(const std::vector<AlertLog::Notice>& notices) {
    JsonParser parser;
    for (const AlertLog::Notice& notice : notices)
      events.emplace_back(parser.parse(notice.json)["event"].text());
  }
  void pass(int seconds) {
    for (; seconds > 0; --seconds) {
      at += 1s;
      for (Member& each : members) {
        const GatewayStatus status{.targets = {{.name = "gpu", .ejected = each.sees_it_out}}};
        note(each.log.update(incidents_in({}, status, {}, at), others_of(each), at));
      }
    }
  }
  void stop_the_oldest() {
    note(members.front().log.close(others_of(members.front()), at));
    members.pop_front();
  }
  void expect(const std::vector<std::string>& expected) {
    EXPECT_EQ(std::exchange(events, {}), expected);
  }

  std::deque<Member> members;
  int started = 0;
  WallTime at{1'700'000'000s};
  std::vector<std::string> events;
};

TEST_F(AlertingReplicas, AnIncidentEndsAMinuteAfterTheLastOfThemHadIt) {
  start();
  Member& second = start();
  Member& third = start();
  second.sees_it_out = third.sees_it_out = true;
  pass(5);
  expect({"target_ejected"});
  second.sees_it_out = false;
  pass(100);
  for (const bool out : {false, true, false}) {
    third.sees_it_out = out;
    pass(50);
  }
  expect({});
  pass(100);
  expect({"recovered"});
}

TEST_F(AlertingReplicas, ARollingRestartRepeatsNothingAndTheLastToStopClosesIt) {
  start().sees_it_out = start().sees_it_out = true;
  pass(5);
  for (int i = 0; i < 2; ++i) {
    start().sees_it_out = true;
    pass(5);
    stop_the_oldest();
    pass(5);
  }
  expect({"target_ejected"});
  stop_the_oldest();
  stop_the_oldest();
  expect({"no_longer_watched"});
}

TEST_F(AlertingReplicas, OneThatIsOutOfTouchEndsOnlyItsOwn) {
  Member& first = start();
  Member& second = start();
  first.sees_it_out = true;
  pass(5);
  second.in_touch = false;
  pass(200);
  expect({"target_ejected"});
  second.in_touch = true;
  first.sees_it_out = false;
  pass(100);
  expect({"recovered"});

  second.in_touch = false;
  second.sees_it_out = true;
  pass(5);
  second.sees_it_out = false;
  second.in_touch = true;
  pass(100);
  expect({"target_ejected", "recovered"});
}

TEST_F(AlertingReplicas, OneWithAWebhookAnnouncesForOneWithout) {
  start(false).sees_it_out = true;
  Member& with_webhook = start();
  at += 1s;
  const GatewayStatus out{.targets = {{.name = "gpu", .ejected = true}}};
  EXPECT_THAT(members[0].log.update(incidents_in({}, out, {}, at), others_of(members[0]), at),
              IsEmpty());
  note(with_webhook.log.update({}, others_of(with_webhook), at));
  expect({"target_ejected"});
}

}  // namespace
}  // namespace tokenpace::telemetry
