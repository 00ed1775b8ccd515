#include "gateway/routing/hangs.h"

#include "gateway/routing/simulated_route.h"

namespace tokenpace::routing {
namespace {

struct Traffic {
  Kind kind = Kind::streamed;
  bool budget = false, preferred = false, affinity = false;
  std::uint64_t tenants = 1;
  std::optional<Duration> between;  // calls; else each follows the last
  Duration patience = 2s;           // of the clients
  Duration usual = 50ms;            // the first target's wait
  bool after_a_token = false;       // is when it hangs
};

// The second target takes twice as long as the first, until that hangs.
class TwoTargets {
 public:
  explicit TwoTargets(const Traffic& traffic) : traffic_(traffic) {
    route_.candidates = {{.state = std::make_shared<UpstreamState>(),
                          .quality = traffic.preferred ? 1.0 : 0,
                          .identity = 1},
                         {.state = std::make_shared<UpstreamState>(), .identity = 2}};
    if (traffic.budget) clauses_ = parse_budget("ttft=300ms").clauses;
  }

  // Returns how many went to the first.
  int send(int count, bool hung) {
    int got = 0;
    for (int i = 0; i < count; ++i) {
      Ticket& ticket = tickets_.emplace_back(
          Ticket{.route_request = {.route = &route_,
                                   .kind = traffic_.kind,
                                   .tokens = 100,
                                   .clauses = clauses_,
                                   .tenant = tickets_.size() % traffic_.tenants,
                                   .at = at_}});
      if (traffic_.affinity) ticket.route_request.prefix = prefix_;
      StreamActivity& activity = activities_.emplace_back();
      ticket.avoids_stalls = traffic_.kind == Kind::streamed;
      ticket.activity = &activity;
      Lease lease = std::get<Lease>(dispatcher_.admit(ticket));
      got += lease.index == 0 ? 1 : 0;
      const bool hangs = hung && lease.index == 0;
      const Duration wait = hangs ? traffic_.patience : traffic_.usual * (lease.index == 0 ? 1 : 2);
      if (hangs && traffic_.after_a_token) {
        dispatcher_.answered(ticket, lease, at_ + traffic_.usual);
        activity.note(at_ + traffic_.usual);
      }
      open_.emplace(at_ + wait, Call{&ticket, lease, hangs});
      advance(traffic_.between.value_or(wait));
    }
    return got;
  }

 private:
  struct Call {
    Ticket* ticket;
    Lease lease;
    bool hangs;
  };

  void advance(Duration time) {
    at_ += time;
    for (; !open_.empty() && open_.begin()->first <= at_; open_.erase(open_.begin())) {
      auto& [end, call] = *open_.begin();
      if (!call.hangs) dispatcher_.answered(*call.ticket, call.lease, end);
      dispatcher_.release(*call.ticket, call.lease,
                          {.verdict = call.hangs ? Verdict::hung : Verdict::served}, end);
    }
  }

  Traffic traffic_;
  Dispatcher dispatcher_{1};
  RoutePolicy route_;
  std::vector<Clause> clauses_;
  std::vector<PrefixMark> prefix_{{7, 80}};
  std::deque<Ticket> tickets_;
  std::deque<StreamActivity> activities_;
  std::multimap<Instant, Call> open_;
  Instant at_{1h};
};

void expect_to_leave_and_return(const Traffic& traffic) {
  TwoTargets targets(traffic);
  targets.send(300, false);
  ASSERT_GT(targets.send(100, false), 50);
  EXPECT_LE(targets.send(100, true), 10);
  targets.send(700, false);
  EXPECT_GT(targets.send(100, false), 50);
}

TEST(Hangs, AtMostATenthOfTheNextCallsGoToAHungTargetAndItIsTakenBack) {
  for (const Kind kind : {Kind::streamed, Kind::whole, Kind::embedding}) {
    for (unsigned flags = 0; flags < 16; ++flags) {
      SCOPED_TRACE(testing::Message() << "kind " << static_cast<int>(kind) << ", flags " << flags);
      Traffic traffic{kind, (flags & 1U) != 0, (flags & 2U) != 0, (flags & 4U) != 0,
                      (flags & 8U) != 0 ? 20U : 1U};
      expect_to_leave_and_return(traffic);
      traffic.between = 100ms;
      expect_to_leave_and_return(traffic);
      traffic.patience = 24h;
      expect_to_leave_and_return(traffic);
    }
  }
}

TEST(Hangs, ATargetIsLeftAsSoonWhenItsAnswersTakeFiveCallsTime) {
  for (const Kind kind : {Kind::streamed, Kind::whole, Kind::embedding}) {
    for (const Duration patience : {Duration(4s), Duration(24h)})
      expect_to_leave_and_return({.kind = kind,
                                  .preferred = true,
                                  .between = 101ms,
                                  .patience = patience,
                                  .usual = 500ms});
  }
}

TEST(Hangs, ATargetThatStopsAfterItsFirstTokenIsLeftToo) {
  for (const Duration patience : {Duration(4s), Duration(24h)})
    expect_to_leave_and_return(
        {.preferred = true, .between = 100ms, .patience = patience, .after_a_token = true});
  expect_to_leave_and_return({.preferred = true, .after_a_token = true});
}

TEST(Hangs, ATargetThatNeverAnsweredIsLeftToo) {
  for (const Kind kind : {Kind::streamed, Kind::whole}) {
    for (const bool preferred : {false, true})
      EXPECT_LE(TwoTargets({.kind = kind, .preferred = preferred}).send(100, true), 10);
  }
}

struct Failover : Routing {
  Failover() {
    add_target(1);
    add_target(0);
  }

  void teach(Kind kind, double ms, const Pace& pace = {}) {
    for (int i = 0; i < 30; ++i) {
      Ticket& one = ticket();
      one.route_request.kind = kind;
      finish(one, granted(one), ms, pace);
    }
  }

  double delay_s(Kind kind, std::optional<double> cap = {}) {
    Ticket& one = ticket();
    one.route_request.kind = kind;
    one.route_request.output_cap = cap;
    const Lease lease = granted(one);
    dispatcher.release(one, lease, {}, at);
    return to_ms(failover_delay(one.route_request, lease)) / 1e3;
  }
};

TEST_F(Failover, LongAnswersDoNotTurnShortOnesAway) {
  teach(Kind::whole, 200);
  for (int i = 0; i < 3; ++i, at += 100ms) {
    Ticket& essay = ticket();
    essay.route_request.kind = Kind::whole;
    ASSERT_EQ(granted(essay).index, 0U);
  }
  at += 2s;
  const std::int64_t before = route.candidates[0].state->served;
  teach(Kind::whole, 200);
  EXPECT_EQ(route.candidates[0].state->served - before, 30);
}

TEST_F(Failover, CallsThatThinkAreNotOverdue) {
  teach(Kind::streamed, 200);
  for (int i = 0; i < 10; ++i, at += 1s) {
    Ticket& hard = ticket();
    hard.route_request.thinking = 10min;
    EXPECT_EQ(granted(hard).index, 0U);
  }
  EXPECT_EQ(send(8, {200, 200})[0], 8);
}

TEST_F(Failover, CallsThatThinkDoNotMakeATargetLookSlowToThoseThatDoNot) {
  clauses = parse_budget("ttft=1s").clauses;
  send(100, {200, 200});
  for (int i = 0; i < 3; ++i) {
    Ticket& hard = ticket();
    hard.route_request.thinking = 10min;
    finish(hard, granted(hard), 9'000);
  }
  EXPECT_EQ(send(8, {200, 200})[0], 8);
}

TEST_F(Failover, SilentStreamsAreNoHangWhileTheyAreExcusedOrAnotherFlows) {
  teach(Kind::streamed, 100);
  std::array<StreamActivity, 3> streams;
  for (StreamActivity& stream : streams) {
    Ticket& one = ticket();
    one.activity = &stream;
    one.avoids_stalls = true;
    Lease lease = granted(one);
    dispatcher.answered(one, lease, at += 100ms);
    stream.note(at);
  }
  const Unanswered& watched = route.candidates[0].state->unfinished;
  EXPECT_TRUE(watched.suspects(0, at += 2s));
  streams[0].note(at);
  EXPECT_FALSE(watched.suspects(0, at));
  streams[1].note(StreamActivity::excused);
  streams[2].note(StreamActivity::excused);
  EXPECT_FALSE(watched.suspects(0, at + 1min));
}

TEST_F(Failover, ComesOnlyFarPastThePrediction) {
  EXPECT_EQ(delay_s(Kind::streamed), 5);
  teach(Kind::streamed, 2'000);
  Ticket& one = ticket();
  const Lease silent = granted(one);
  EXPECT_FALSE(std::holds_alternative<Lease>(dispatcher.fail_over(one, silent, at + 7'900ms)));
  EXPECT_EQ(std::get<Lease>(dispatcher.fail_over(one, silent, at + 8'100ms)).index, 1U);
  EXPECT_EQ(std::get<1>(dispatcher.fail_over(one, silent, at + 1h)), std::nullopt);
}

TEST_F(Failover, WaitsForAModelThatIsKnownToThink) {
  teach(Kind::streamed, 100, {.output_tokens = 50, .counted_reasoning = true});
  EXPECT_GE(delay_s(Kind::streamed), 60);
}

TEST_F(Failover, LeavesAWholeReplyTimeToBeWritten) {
  teach(Kind::whole, 400, {.output_tokens = 20});
  EXPECT_GT(delay_s(Kind::whole, 4'000), 4'000 * 0.02);
  EXPECT_GT(delay_s(Kind::whole), 2'000 * 0.02);
  EXPECT_LT(delay_s(Kind::whole, 20), 3);
}

TEST_F(Failover, ReachesEveryCallAtAHungTargetHoweverFewRetriesAreSaved) {
  teach(Kind::streamed, 100);
  std::vector<std::pair<Ticket*, Lease>> calls;
  for (int i = 0; i < 100; ++i) {
    Ticket& one = ticket();
    calls.emplace_back(&one, granted(one));
  }
  for (const auto& [one, lease] : calls)
    EXPECT_TRUE(std::holds_alternative<Lease>(dispatcher.fail_over(*one, lease, at + 2s)));
}

}  // namespace
}  // namespace tokenpace::routing
