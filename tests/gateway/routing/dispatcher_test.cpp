#include "gateway/routing/dispatcher.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "gateway/routing/simulated_route.h"

namespace tokenpace::routing {
namespace {

TEST_F(Routing, OnlyStreamsSayWhatATokenOfInputCosts) {
  add_target();
  const auto whole_reply = [&] {
    Ticket& one = ticket();
    one.route_request.kind = Kind::whole;
    const Lease lease = granted(one);
    finish(one, lease, 3'000);
    return lease;
  };
  for (int i = 0; i < 30; ++i) EXPECT_FALSE(whole_reply().ms_per_token);
  send(30, {50});
  EXPECT_LE(whole_reply().ms_per_token.value().first, 0.6);
}

TEST_F(Routing, TakesTheBestThatFitsAndGoesBackToItWhenItRecovers) {
  for (const double quality : {0.9, 0.7, 0.5}) add_target(quality);
  clauses = parse_budget("ttft=300ms").clauses;
  EXPECT_GT(send(200, {200, 100, 50})[0], 195);
  EXPECT_GT(send(300, {900, 100, 50})[1], 280);
  send(600, {200, 100, 50});
  EXPECT_GT(send(200, {200, 100, 50})[0], 195);
}

TEST_F(Routing, TakesTheSoonestWhereNoneFits) {
  for (const double quality : {0.9, 0.5}) add_target(quality);
  clauses = parse_budget("ttft=300ms").clauses;
  EXPECT_GT(send(200, {900, 500})[1], 185);
}

TEST_F(Routing, AThinkingModelDoesNotWinAVoiceRoute) {
  for (const double quality : {0.9, 0.5}) add_target(quality);
  clauses = parse_budget("voice").clauses;
  EXPECT_GT(send(200, {50, 150}, {{.thinking_ms = 1'500}, {.thinking_ms = 0}})[1], 185);
}

TEST_F(Routing, SharesLoadAmongEquals) {
  for (int i = 0; i < 3; ++i) add_target();
  for (const int got : send(900, {100, 100, 100})) EXPECT_NEAR(got, 300, 60);
}

TEST_F(Routing, EjectsAfterThreeFailuresButNeverTheLastAndProbesWithOneRequest) {
  const UpstreamState& best = add_target(1);
  add_target(0);
  const auto fail_at = [&](Mask only) {
    Ticket& one = ticket();
    one.route_request.allowed = only;
    dispatcher.release(one, granted(one), {.verdict = Verdict::failed}, at);
  };
  for (int i = 0; i < 4; ++i) fail_at(bit(0));
  EXPECT_TRUE(best.health.ejected());
  at += 1s - 1ns;
  EXPECT_EQ(granted(ticket()).index, 1U);
  at += 1ns;
  Ticket& probe = ticket();
  const Lease lease = granted(probe);
  EXPECT_EQ(lease.index, 0U);
  EXPECT_EQ(granted(ticket()).index, 1U);
  finish(probe, lease, 10);
  EXPECT_FALSE(best.health.ejected());
}

TEST_F(Routing, RetriesOnlyAsManyAsItHasEarned) {
  for (int i = 0; i < 2; ++i) add_target();
  int retried = 0;
  for (int i = 0; i < 500; ++i) {
    Ticket& one = ticket();
    granted(one);
    retried += std::holds_alternative<Lease>(dispatcher.retry(one, false, at)) ? 1 : 0;
  }
  EXPECT_NEAR(retried, 120, 1);
}

TEST_F(Routing, HedgesWithinItsSpendHoweverManyStall) {
  for (int i = 0; i < 2; ++i) add_target();
  route.hedge_spend = 0.1;
  int hedges = 0;
  for (int i = 0; i < 1'000; ++i) {
    Ticket& one = ticket();
    granted(one);
    hedges += dispatcher.hedge(one, at) ? 1 : 0;
  }
  EXPECT_NEAR(hedges, 100, 1);
}

TEST_F(Routing, HedgingKeepsStallsInsideTheBudget) {
  for (int i = 0; i < 3; ++i) add_target();
  route.hedge_spend = 0.1;
  clauses = parse_budget("ttft=300ms").clauses;
  const auto wait = [&] {
    return from_ms((100 * std::exp(0.12 * random.normal())) + (random.chance(0.05) ? 1'500 : 0));
  };
  int inside = 0;
  int hedges = 0;
  constexpr int count = 5'000;
  for (int i = 0; i < count; ++i) {
    Ticket& one = ticket();
    Lease winner = granted(one);
    Instant first = at + wait();
    const Instant hedge_at = at + winner.hedge_after.value_or(1h);
    if (auto loser = hedge_at < first ? dispatcher.hedge(one, hedge_at) : std::nullopt) {
      ++hedges;
      const Instant second = hedge_at + wait();
      const bool overtook = second < first;
      if (overtook) std::swap(winner, *loser);
      first = std::min(first, second);
      dispatcher.release(one, *loser, {.verdict = overtook ? Verdict::outrun : Verdict::blameless},
                         first);
    }
    inside += first - at <= 300ms ? 1 : 0;
    finish(one, winner, to_ms(first - at));
  }
  EXPECT_GE(inside, count * 0.99);
  EXPECT_LE(hedges, count * 0.1);
}

TEST_F(Routing, KeepsAQuarterOfTheSlotsForInteractiveWorkWhileThereIsAny) {
  const UpstreamState& state = add_target(0, 8);
  Ticket& urgent = ticket(Priority::interactive);
  finish(urgent, granted(urgent), 10);
  for (int i = 0; i < 20; ++i) dispatcher.admit(ticket(Priority::batch));
  EXPECT_EQ(state.in_flight, 6);
  dispatcher.tick(at + 1min);
  EXPECT_EQ(state.in_flight, 8);
}

TEST_F(Routing, TheLowestClassIsNotStarved) {
  add_target(0, 1);
  Ticket* running = &ticket();
  Lease lease = granted(*running);
  const Ticket& low = ticket(Priority::batch);
  dispatcher.admit(tickets.back());
  for (int i = 0; i < 30; ++i) dispatcher.admit(ticket(Priority::interactive));
  int turns = 0;
  for (; running != &low; ++turns) {
    finish(*running, lease, 1);
    running =
        &*std::ranges::find_if(tickets, [](const Ticket& one) { return one.answer.has_value(); });
    lease = std::get<Lease>(*dispatcher.collect(*running));
  }
  EXPECT_EQ(turns, 10);
}

TEST_F(Routing, ASpentQuotaRefillsForTheFirstInLine) {
  add_target().limits.tpm = 600;
  for (int i = 0; i < 10; ++i) dispatcher.admit(ticket(Priority::batch));
  Ticket& urgent = ticket(Priority::interactive);
  urgent.route_request.tokens = 300;
  dispatcher.admit(urgent);
  for (int second = 1; second < 30; ++second) dispatcher.tick(at + (second * 1s));
  EXPECT_FALSE(urgent.answer);
  dispatcher.tick(at + 30'001ms);
  EXPECT_TRUE(urgent.answer);
}

TEST_F(Routing, RefusesAtOnceWhatTheQueueWouldMakeLate) {
  add_target(0, 1);
  clauses = parse_budget("ttft=1s").clauses;
  send(5, {200});
  granted(ticket());
  int queued = 0;
  while (std::holds_alternative<Queued>(dispatcher.admit(ticket()))) ++queued;
  EXPECT_EQ(queued, 4);
  EXPECT_EQ(std::get<Refusal>(dispatcher.admit(ticket())).why, Why::too_late);
  EXPECT_TRUE(std::holds_alternative<Queued>(dispatcher.admit(ticket(Priority::interactive))));
}

TEST_F(Routing, AFullQueueShedsTheLowestClassOrTheGreediestTenant) {
  add_target(0, 1);
  route.max_queue = 3;
  for (int i = 0; i < 4; ++i) dispatcher.admit(ticket(Priority::standard, 1));
  EXPECT_EQ(std::get<Refusal>(dispatcher.admit(ticket(Priority::standard, 1))).why,
            Why::queue_full);
  EXPECT_EQ(std::get<Refusal>(dispatcher.admit(ticket(Priority::batch, 2))).why, Why::queue_full);
  EXPECT_TRUE(std::holds_alternative<Queued>(dispatcher.admit(ticket(Priority::standard, 2))));
  EXPECT_EQ(std::get<Refusal>(*dispatcher.collect(tickets[3])).why, Why::queue_full);
}

TEST_F(Routing, ATenantPaysForTheTokensThatItReallyUsed) {
  add_target();
  const auto ask = [&] {
    ticket().route_request.limits.tpm = 600;
    return dispatcher.admit(tickets.back());
  };
  ask();
  dispatcher.leave(tickets.back(), 700, at);
  EXPECT_EQ(std::get<Refusal>(ask()).retry_after, 20s);
  at += 20s;
  EXPECT_TRUE(std::holds_alternative<Lease>(ask()));
}

// Requests that come, fail, are copied and leave in any order.
struct RandomFaults : Routing {
  struct Open {
    Ticket* ticket;
    std::vector<Lease> leases;
  };

  void take(Open& one, const Decision& decision) {
    if (const auto* lease = std::get_if<Lease>(&decision)) one.leases.push_back(*lease);
  }

  void close(std::size_t index) {
    for (const Lease& lease : open[index].leases)
      dispatcher.release(*open[index].ticket, lease, {}, at);
    dispatcher.leave(*open[index].ticket, {}, at);
    open.erase(open.begin() + static_cast<std::ptrdiff_t>(index));
  }

  void act_on(std::size_t index) {
    Open& one = open[index];
    const std::uint64_t action = random.next() % 6;
    if (action == 0) {
      close(index);
    } else if (one.leases.empty()) {
      if (const auto decision = dispatcher.collect(*one.ticket)) take(one, *decision);
    } else if (action == 1) {
      if (const auto lease = dispatcher.hedge(*one.ticket, at)) take(one, *lease);
    } else if (action == 3) {
      Lease silent = one.leases.back();
      if (silent.index == hung) silent.at -= 1h;  // past any forecast, however the clock has leapt
      const auto next = dispatcher.fail_over(*one.ticket, silent, at);
      if (const auto* lease = std::get_if<Lease>(&next)) {
        take(one, *lease);
        ++failovers;
      }
    } else if (one.leases.back().index == hung) {
      return;
    } else if (action == 2 && !one.leases.back().answered) {
      dispatcher.answered(*one.ticket, one.leases.back(), at);
    } else {
      dispatcher.release(*one.ticket, one.leases.back(),
                         {.verdict = static_cast<Verdict>(random.next() % 6)}, at);
      one.leases.pop_back();
      if (one.leases.empty()) take(one, dispatcher.retry(*one.ticket, true, at));
    }
  }

  // Now and then a target hangs, restarts or recovers, and time leaps.
  void disturb() {
    if (random.chance(0.02)) at += 2s;
    if (random.chance(0.005)) hung = random.next() % 4;
    if (!random.chance(0.002)) return;
    for (Open& one : open) {
      const bool was_running = !one.leases.empty();
      std::erase_if(one.leases, [&](const Lease& lease) {
        if (lease.index == hung)
          dispatcher.release(*one.ticket, lease, {.verdict = Verdict::failed, .unreachable = true},
                             at);
        return lease.index == hung;
      });
      if (was_running && one.leases.empty()) take(one, dispatcher.retry(*one.ticket, true, at));
    }
    hung.reset();
  }

  std::vector<Open> open;
  std::optional<std::size_t> hung;
  int failovers = 0;
};

TEST_F(RandomFaults, NoCapIsPassedAndEverySlotComesBack) {
  for (int i = 0; i < 3; ++i) add_target(i, 2);
  route.hedge_spend = 0.5;
  route.max_queue = 6;
  clauses = parse_budget("ttft=100ms").clauses;
  for (int step = 0; step < 30'000; ++step) {
    at += 1ms;
    disturb();
    // Failover needs a free slot, which only the quiet spells have.
    const std::size_t most_open = (step / 3'000) % 2 == 0 ? 20 : 4;
    if (open.empty() || (open.size() < most_open && random.chance(0.3))) {
      const auto priority = static_cast<Priority>(random.next() % 3);
      Ticket& one = ticket(priority, random.next() % 3);
      one.route_request.limits.max_concurrency = 5;
      take(open.emplace_back(Open{&one}), dispatcher.admit(one));
    } else {
      act_on(random.next() % open.size());
    }
    for (const Candidate& candidate : route.candidates)
      ASSERT_LE(candidate.state->in_flight, 2) << "step " << step;
  }
  while (!open.empty()) close(0);
  EXPECT_FALSE(dispatcher.tick(at));
  EXPECT_GT(failovers, 20);
  for (const Candidate& candidate : route.candidates) {
    const UpstreamState& state = *candidate.state;
    EXPECT_EQ(std::tuple(state.in_flight, state.interactive_in_flight, state.awaiting,
                         state.prefilling_tokens),
              std::tuple(0, 0, 0, 0));
    EXPECT_FALSE(state.unanswered.expects_any(Instant::min()));
  }
}

}  // namespace
}  // namespace tokenpace::routing
