#include <gtest/gtest.h>

#include <deque>

#include "gateway/cluster/sync_message.h"
#include "gateway/routing/dispatcher.h"

namespace tokenpace::routing {
namespace {

constexpr std::uint64_t limited_key = 5;

struct Replica {
  explicit Replica(const Allowances& limits, std::int64_t others = 1) {
    for (const std::uint64_t identity : {11, 22})
      route.candidates.push_back(
          {.state = std::make_shared<UpstreamState>(), .identity = identity});
    directory.add(route);
    directory.tenants[limited_key] = limits;
    dispatcher.share([] {});
    dispatcher.count_others(others, true, directory);
  }

  Ticket& ticket(Instant at) {
    return tickets.emplace_back(Ticket{.route_request = {.route = &route,
                                                         .tokens = 100,
                                                         .tenant = limited_key,
                                                         .limits = directory.tenants[limited_key],
                                                         .at = at},
                                       .wake = [] {}});
  }

  bool admits(Instant at) {
    Ticket& one = ticket(at);
    return dispatcher.enter_if_sure(one) && one.admitted;
  }

  Dispatcher dispatcher{1};
  RoutePolicy route{.hedge_spend = 0.1, .identity = 1};
  Directory directory;
  std::deque<Ticket> tickets;
};

// As Redis would, through the text that replicas exchange.
void publish(Replica& from, std::deque<Replica>& all, Instant at) {
  const std::string text = gateway::to_text(gateway::SyncMessage{
      .from = 1, .delta = from.dispatcher.take_delta().value_or(StateDelta{})});
  const StateDelta delta = gateway::sync_message_in(text).value().delta;
  for (Replica& each : all) {
    if (&each == &from) {
      each.dispatcher.confirm(delta, each.directory, at);
    } else {
      each.dispatcher.learn(delta, each.directory, at);
    }
  }
}

std::deque<Replica> replicas(int count, const Allowances& limits = {}) {
  std::deque<Replica> all;
  for (int i = 0; i < count; ++i) all.emplace_back(limits, count - 1);
  return all;
}

TEST(Replicas, AFloodOnAllOfThemGetsOneAllowanceHoweverLateTheyHear) {
  for (const Allowances& limits : {Allowances{.rpm = 1'000}, Allowances{.tpm = 100'000}}) {
    for (const int count : {2, 5}) {
      std::deque<Replica> all = replicas(count, limits);
      Random random(count);
      int admitted = 0;
      for (int step = 0; step < 20'000; ++step) {
        Replica& one = all[random.next() % all.size()];
        admitted += one.admits(Instant{1h}) ? 1 : 0;
        if (random.chance(&one == &all.front() ? 0.001 : 0.3)) publish(one, all, Instant{1h});
      }
      EXPECT_GE(admitted, 1'000);
      EXPECT_LE(admitted, 1'025);
    }
  }
}

TEST(Replicas, ALimitRefillsAtOneRateForAll) {
  std::deque<Replica> all = replicas(2, {.rpm = 60});
  int admitted = 0;
  for (Instant at{1h}; at < Instant{1h + 10min}; at += 100ms) {
    for (Replica& one : all) admitted += one.admits(at) ? 1 : 0;
    for (Replica& one : all) publish(one, all, at);
  }
  EXPECT_NEAR(admitted, 60 + 600, 2);
}

TEST(Replicas, ALoneOneNeverWaitsToHear) {
  Replica alone({.rpm = 60}, 0);
  for (int i = 0; i < 60; ++i) EXPECT_TRUE(alone.admits(Instant{1h}));
  EXPECT_FALSE(alone.admits(Instant{1h}));
}

TEST(Replicas, OutOfTouchEachKeepsToItsShare) {
  for (const Allowances& limits : {Allowances{.rpm = 60}, Allowances{.tpm = 6'000}}) {
    for (const int count : {2, 3}) {
      std::deque<Replica> all = replicas(count, limits);
      for (Replica& one : all) {
        one.dispatcher.count_others(0, true, one.directory);
        one.dispatcher.count_absent(count - 1, one.directory, Instant{1h});
      }
      int admitted = 0;
      for (Instant at{1h}; at < Instant{1h + 2min}; at += 100ms) {
        for (Replica& one : all) admitted += one.admits(at) ? 1 : 0;
      }
      EXPECT_LE(admitted, 60 + 120);
      EXPECT_GE(admitted, 60 + 120 - count);
    }
  }
}

TEST(Replicas, OutOfTouchEachKeepsToItsShareOfATarget) {
  Replica one({}, 0);
  const Instant at{1h};
  for (const Candidate& each : one.route.candidates) each.state->limits.rpm = 10;
  one.dispatcher.count_absent(1, one.directory, at);
  int granted = 0;
  while (std::holds_alternative<Lease>(one.dispatcher.admit(one.ticket(at)))) ++granted;
  EXPECT_EQ(granted, 10);
}

TEST(Replicas, WhatWasSetAsideForOnesThatWereOnlySlowComesBack) {
  Replica one({.rpm = 60}, 0);
  const Instant at{1h};
  int admitted = 0;
  for (const int absent : {1, 0}) {
    one.dispatcher.count_absent(absent, one.directory, at);
    while (one.admits(at)) ++admitted;
    EXPECT_EQ(admitted, absent == 1 ? 30 : 60);
  }
}

TEST(Replicas, ARequestForATargetsQuotaQueuesUntilItsUseIsPublished) {
  std::deque<Replica> all = replicas(2);
  Replica& one = all[0];
  for (const Candidate& each : one.route.candidates) each.state->limits.rpm = 10;
  const Instant at{1h};
  for (int i = 0; i < 2; ++i)
    EXPECT_TRUE(std::holds_alternative<Lease>(one.dispatcher.admit(one.ticket(at))));
  Ticket& third = one.ticket(at);
  EXPECT_TRUE(std::holds_alternative<Queued>(one.dispatcher.admit(third)));
  publish(one, all, at);
  EXPECT_TRUE(std::holds_alternative<Lease>(one.dispatcher.collect(third).value()));
}

TEST(Replicas, ANewOneLearnsWhatIsSpentAndCountsNothingTwice) {
  std::deque<Replica> all = replicas(2, {.rpm = 1'000});
  const Instant at{1h};
  for (int i = 0; i < 990; ++i) {
    ASSERT_TRUE(all[0].admits(at));
    if (i < 980)
      all[0].dispatcher.confirm(all[0].dispatcher.take_delta().value(), all[0].directory, at);
  }
  const StateDelta levels = all[0].dispatcher.levels(all[0].directory, at);
  for (int i = 0; i < 2; ++i) all[1].dispatcher.rise_to(levels, all[1].directory, at);
  publish(all[0], all, at);
  int admitted = 0;
  while (all[1].admits(at)) ++admitted;
  EXPECT_EQ(admitted, 10);
}

TEST(Replicas, OneHedgesOnWhatAnotherEarnedAndThenNeitherCan) {
  std::deque<Replica> all = replicas(2);
  const Instant at{1h};
  const auto hedges = [&](Replica& one) {
    Ticket& ticket = one.ticket(at);
    one.dispatcher.admit(ticket);
    const bool hedged = one.dispatcher.hedge(ticket, at).has_value();
    publish(one, all, at);
    return hedged;
  };
  for (int i = 0; i < 40; ++i) all[0].dispatcher.admit(all[0].ticket(at));
  publish(all[0], all, at);
  int hedged = 0;
  while (hedges(all[1])) ++hedged;
  EXPECT_EQ(hedged, 5);
  EXPECT_FALSE(hedges(all[0]));
}

TEST(Replicas, AConversationStaysOnItsTargetWhicheverOneItComesTo) {
  const Instant at{1h};
  for (const std::size_t home : {0, 1}) {
    std::deque<Replica> all = replicas(2);
    const std::vector<PrefixMark> marks{{~0ULL, 50}, {8, 90}, {9, 100}};
    Ticket& first = all[0].ticket(at);
    first.route_request.prefix = std::span(marks).first(2);
    first.route_request.allowed = bit(home);
    all[0].dispatcher.admit(first);
    publish(all[0], all, at);
    Ticket& second = all[1].ticket(at);
    second.route_request.prefix = marks;
    EXPECT_EQ(std::get<Lease>(all[1].dispatcher.admit(second)).index, home);
  }
}

}  // namespace
}  // namespace tokenpace::routing
