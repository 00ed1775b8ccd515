// Tests of dollar limits, on one replica and on several that hear each other late.
#include "gateway/routing/spend_ledger.h"

#include <gtest/gtest.h>

#include <deque>
#include <list>

#include "gateway/cluster/sync_message.h"
#include "gateway/routing/dispatcher.h"

namespace tokenpace::routing {
namespace {

constexpr std::uint64_t payer = 5;
constexpr WallTime last_noon_of_january = Day(std::chrono::year(2027) / 1 / 31) + 12h;

struct Spender {
  explicit Spender(std::uint64_t seed = 1) : dispatcher(seed) {}

  Ticket& ticket(double most_usd, WallTime at = last_noon_of_january) {
    Ticket& made = open.emplace_back();
    made.route_request = {.tenant = payer, .cost = {limits, at, most_usd / 10, most_usd}};
    return made;
  }
  std::optional<Refusal> call(double usd, WallTime at = last_noon_of_january) {
    const auto refusal = dispatcher.enter(ticket(usd, at));
    if (!refusal) dispatcher.settle(open.back().reservation, payer, usd, at);
    open.pop_back();
    return refusal;
  }
  double spent() {
    double usd = 0;
    dispatcher.with_spend([&](SpendLedger& ledger) {
      usd = ledger.spent(payer, SpendPeriod::day, last_noon_of_january);
    });
    return usd;
  }

  SpendLimits limits{.daily_usd = 1};
  Dispatcher dispatcher;
  std::list<Ticket> open;
};

TEST(DollarLimit, ADayAndAMonthEndAtMidnightUtc) {
  Spender key;
  key.limits.monthly_usd = 1.5;
  EXPECT_FALSE(key.call(1, last_noon_of_january - 48h));
  const Refusal for_the_day = key.call(0.1, last_noon_of_january - 47h).value();
  EXPECT_EQ(for_the_day.why, Refusal::Why::tenant_daily_cost);
  EXPECT_EQ(for_the_day.retry_after, 11h);
  EXPECT_FALSE(key.call(0.5, last_noon_of_january - 24h));
  const Refusal for_the_month = key.call(0.1, last_noon_of_january - 24h).value();
  EXPECT_EQ(for_the_month.why, Refusal::Why::tenant_monthly_cost);
  EXPECT_EQ(for_the_month.retry_after, 36h);
  EXPECT_FALSE(key.call(1, last_noon_of_january + 12h));
}

TEST(DollarLimit, OpenRequestsHoldTheirHighestCostUntilTheyEnd) {
  Spender key;
  EXPECT_FALSE(key.dispatcher.enter(key.ticket(0.5)));
  EXPECT_FALSE(key.dispatcher.enter(key.ticket(0.5)));
  EXPECT_EQ(key.call(0.1).value().why, Refusal::Why::tenant_reserved);
  key.dispatcher.settle(key.open.front().reservation, payer, 0.25, last_noon_of_january);
  EXPECT_FALSE(key.call(0.25));
  EXPECT_TRUE(key.call(0.1));
  key.open.clear();
  EXPECT_FALSE(key.call(0.1));
  EXPECT_DOUBLE_EQ(key.spent(), 0.6);
}

TEST(DollarLimit, APromptThatCannotBePaidForIsRefusedAndAFreeCallNever) {
  Spender key;
  EXPECT_EQ(key.call(11).value().why, Refusal::Why::tenant_daily_cost);
  EXPECT_FALSE(key.call(1));
  EXPECT_FALSE(key.call(0));
}

TEST(DollarLimit, WithNoCapOnOutputTheDearestCallOfTheDayIsReserved) {
  SpendLedger ledger(1);
  ledger.charge(payer, 0.3, last_noon_of_january);
  CostEstimate cost{.at = last_noon_of_january, .most_usd = 0.01};
  EXPECT_EQ(ledger.reserve(payer, cost), 0.01);
  cost.bounded = false;
  EXPECT_EQ(ledger.reserve(payer, cost), 0.3);
}

TEST(DollarLimit, CountsMayArriveTwiceAndOutOfOrder) {
  SpendLedger ledger(1);
  const Day day = day_of(last_noon_of_january);
  ledger.merge(std::vector<SpendCount>{
      {payer, 2, day, 3}, {payer, 2, day, 1}, {payer, 3, day, 2}, {payer, 2, day, 3}});
  EXPECT_EQ(ledger.spent(payer, SpendPeriod::day, last_noon_of_january), 5);
}

TEST(DollarLimit, AReplicaThatIsOutOfTouchKeepsToItsShare) {
  Spender key;
  EXPECT_FALSE(key.call(0.5));
  key.dispatcher.count_absent(1, {}, {});
  EXPECT_FALSE(key.call(0.25));
  EXPECT_TRUE(key.call(0.1));
  key.dispatcher.count_absent(0, {}, {});
  EXPECT_FALSE(key.call(0.1));
}

// Each step is a millisecond. A call costs a cent, and each replica has 32 callers.
double spent_by_two_replicas(double limit_usd, int steps_to_hear, int steps_in_a_call) {
  std::deque<Spender> replicas;
  for (const std::uint64_t seed : {1, 2}) {
    Spender& each = replicas.emplace_back(seed);
    each.limits.daily_usd = limit_usd;
    each.dispatcher.share([] {});
    each.dispatcher.count_others(1, true, {});
  }
  std::multimap<int, std::function<void()>> due;
  for (int step = 0; step < 3'000; ++step) {
    for (; !due.empty() && due.begin()->first <= step; due.erase(due.begin()))
      due.begin()->second();
    for (Spender& each : replicas) {
      while (each.open.size() < 32) {
        Ticket& ticket = each.ticket(0.01);
        if (!each.dispatcher.enter_if_sure(ticket) || !ticket.admitted) {
          each.open.pop_back();
          break;
        }
        due.emplace(step + steps_in_a_call, [&each] {
          each.dispatcher.settle(each.open.front().reservation, payer, 0.01, last_noon_of_january);
          each.open.pop_front();
        });
      }
      const std::string text = gateway::to_text(
          gateway::SyncMessage{.from = each.dispatcher.number(),
                               .delta = each.dispatcher.take_delta().value_or(StateDelta{})});
      due.emplace(step + steps_to_hear, [&replicas, &each, text] {
        const StateDelta delta = gateway::sync_message_in(text).value().delta;
        each.dispatcher.confirm(delta, {}, {});
        replicas[&each == &replicas.front() ? 1 : 0].dispatcher.learn(delta, {}, {});
      });
    }
  }
  EXPECT_NEAR(replicas[0].spent(), replicas[1].spent(), 1e-9);
  return replicas[0].spent();
}

TEST(DollarLimit, ReplicasPassItByAtMostOneCallEachHoweverLateTheyHear) {
  for (const double limit : {0.1, 0.335, 1.0, 5.0}) {
    for (const int late : {1, 20}) {
      for (const int length : {1, 100}) {
        const double spent = spent_by_two_replicas(limit, late, length);
        EXPECT_GE(spent, limit - 0.0011) << late << " " << length;
        EXPECT_LE(spent, limit + 0.0201) << late << " " << length;
      }
    }
  }
}

}  // namespace
}  // namespace tokenpace::routing
