#pragma once

// Decides which requests are admitted, which wait and where each goes. It has no clock and does no
// I/O.

#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/random.h"
#include "gateway/routing/choice.h"
#include "gateway/routing/queue.h"
#include "gateway/routing/state_delta.h"
#include "gateway/routing/ticket.h"

namespace tokenpace::routing {

// Any thread may call it. Nothing else may touch an UpstreamState or a RetryAndHedgeBudget that is
// in use.
class Dispatcher {
 public:
  static constexpr Duration tick_interval = 10ms;

  explicit Dispatcher(std::uint64_t seed) : random_(seed), spend_(Random(~seed).next() | 1U) {}

  // It names this gateway process among replicas, and is never 0.
  [[nodiscard]] std::uint64_t number() const { return spend_.writer(); }

  Decision admit(Ticket& ticket);
  // Applies only the tenant's limits, before admit() or in its place.
  std::optional<Refusal> enter(Ticket& ticket);
  // The same, but it leaves a refusal to enter() or admit(). False where it must hear from other
  // replicas first.
  bool enter_if_sure(Ticket& ticket);
  // For a batch's request: only while half of each of its tenant's limits stays free.
  std::optional<Refusal> enter_if_spare(Ticket& ticket);
  // The same, for a request that will take no slot.
  bool charge_if_spare(const RouteRequest& route_request);
  // After a failure. One that cost the target nothing does not count against the route's retries.
  Decision retry(Ticket& ticket, bool free, Instant at);
  std::optional<Lease> hedge(Ticket& ticket, Instant at);
  // A second attempt beside one that seems to have hung; else when to ask again, if ever.
  std::variant<Lease, std::optional<Instant>> fail_over(Ticket& ticket, const Lease& silent,
                                                        Instant at);
  // A slot at once, past the caps if need be, for work that another slot is waiting on.
  std::optional<Lease> seize(Ticket& ticket, Instant at);
  // See UpstreamState::has_spare.
  Mask spare(const RouteRequest& route_request, std::int64_t most_without_a_cap);
  std::optional<Decision> collect(Ticket& ticket);

  void answered(Ticket& ticket, Lease& lease, Instant at);  // its wait is over
  // How much longer an attempt that has had no token would take, by its target's forecast.
  std::optional<double> wait_left_ms(const Ticket& ticket, const Lease& lease, Instant at);
  void release(const Ticket& ticket, const Lease& lease, const Report& report, Instant at);
  // Ends a ticket, whatever its outcome. `tokens` are those counted, input and output.
  void leave(Ticket& ticket, std::optional<double> tokens, Instant at);

  // Gives back what was reserved, if anything, and charges the tenant in the same step.
  void settle(CostReservation& reservation, std::uint64_t tenant, double usd, WallTime at);
  void with_spend(const std::function<void(SpendLedger&)>& work);  // under the lock

  // For a session whose one lease covers many turns. Only the tenant's rate and dollar limits can
  // refuse a turn.
  std::optional<Refusal> begin_turn(Ticket& ticket, const Lease& lease, Instant at);
  void end_turn(const Ticket& ticket, const Lease& lease, double tokens,
                std::optional<double> wait_ms, Instant at);

  // Handles the slots that free up and the deadlines that pass with time. Returns whether any
  // request still waits.
  bool tick(Instant at);

  // Those of listed tickets that began before `before`.
  std::vector<Silence> silences(Instant before);

  // Runs `work` under the lock, so that it may read and change upstream states and budgets.
  void exclusively(const std::function<void()>& work);

  // For one of several replicas. `on_delta` is called, under the lock, when there are new changes
  // to publish.
  void share(std::function<void()> on_delta);
  std::optional<StateDelta> take_delta();
  void learn(const StateDelta& delta, const Directory& directory, Instant at);    // another's
  void confirm(const StateDelta& delta, const Directory& directory, Instant at);  // its own
  // `afresh`: none of the changes that it has published will be confirmed.
  void count_others(std::int64_t others, bool afresh, const Directory& directory);
  // Replicas that may be serving, but are unreachable. It leaves them their share of each quota.
  void count_absent(std::int64_t absent, const Directory& directory, Instant at);
  // How much of each quota is spent, for a replica that has been out of touch.
  StateDelta levels(const Directory& directory, Instant at);
  void rise_to(const StateDelta& levels, const Directory& directory, Instant at);

 private:
  struct Tenant {
    std::int64_t open = 0;
    Quota quota;
  };

  struct Payer {
    std::map<std::uint64_t, Use> StateDelta::* kind;
    std::uint64_t number;
  };
  using QuotaVisitor = std::function<void(Quota&, const Allowances&, Use)>;

  StateDelta* delta();  // null outside a cluster
  void charge(Quota& quota, const Allowances& limits, Use use, Payer payer, Instant at);
  void charge_tenant(const RouteRequest& route_request, Use use, Instant at);
  void charge_target(const RouteRequest& route_request, std::size_t index, Use use, Instant at);
  HedgeBudget& tenants_hedge_budget(std::uint64_t number);
  void add_to_hedging(const RouteRequest& route_request, double change,
                      std::optional<double> cost = {});
  bool can_pay_for_hedge(const RouteRequest& route_request, double cost);
  void tell_placement(const RouteRequest& route_request, std::size_t index, bool undone);
  void visit_quotas(const StateDelta& delta, const Directory& directory, const QuotaVisitor& visit);

  std::optional<Refusal> refusal_for(const RouteRequest& route_request);
  [[nodiscard]] std::optional<Refusal> refusal_for_cost(const RouteRequest& route_request) const;
  void reserve_cost(Ticket& ticket);
  std::optional<Refusal> wait_for_spare_quota(const RouteRequest& route_request);
  void let_in(Ticket& ticket);
  void earn(const RouteRequest& route_request, std::size_t index);
  Decision place(Ticket& ticket, Instant at);
  Decision enqueue(Ticket& ticket, Mask choices, Instant at);
  std::size_t pick(const Ticket& ticket, Mask among, bool may_explore, Instant at);
  Lease occupy(Ticket& ticket, std::size_t index, Instant at);
  void vacate(const RouteRequest& route_request, const Lease& lease, const Report& report,
              Instant at);
  void learn_from(const RouteRequest& route_request, const Lease& lease, const Report& report,
                  Instant at);
  bool can_go_or_claims(const Ticket& ticket, Instant at);
  void pump(Instant at);

  std::mutex mutex_;
  Random random_;
  SpendLedger spend_;
  Queue queue_;
  std::vector<Ticket*> listed_;
  std::unordered_map<std::uint64_t, Tenant> tenants_;             // those with limits
  std::unordered_map<std::uint64_t, HedgeBudget> hedge_budgets_;  // of each tenant on each route
  std::vector<Option> options_;
  std::vector<std::shared_ptr<UpstreamState>> claimed_;
  std::function<void()> on_delta_;
  std::optional<StateDelta> delta_;
  std::optional<double> leeway_;  // as in Quota
};

}  // namespace tokenpace::routing
