// How the dispatcher shares quotas, spend, hedge budgets and prefixes with other replicas.
#include <algorithm>
#include <utility>

#include "gateway/routing/dispatcher.h"

namespace tokenpace::routing {
namespace {

// The share of a minute's allowance that all the other replicas may have used and not yet reported.
constexpr double most_unheard = 0.025;

constexpr std::size_t most_hedge_budgets = 16'384;

// In a StateDelta, this number shares a map with the routes' own numbers.
std::uint64_t hedge_budget_number(const RouteRequest& route_request) {
  return Random(route_request.route->identity ^ route_request.tenant).next();
}

void learn_placement(const StateDelta::Placement& placement, const RoutePolicy& route, Instant at) {
  const auto found = std::ranges::find(route.candidates, placement.target, &Candidate::identity);
  if (found == route.candidates.end()) return;
  if (placement.undone) {
    found->state->prefixes.take_back(placement.marks);
  } else {
    route.place(found - route.candidates.begin(), placement.marks, at);
  }
}

}  // namespace

void Directory::add(const RoutePolicy& route) {
  routes[route.identity] = &route;
  for (const Candidate& candidate : route.candidates)
    targets[candidate.identity] = candidate.state.get();
}

void Dispatcher::share(std::function<void()> on_delta) {
  const std::scoped_lock lock(mutex_);
  on_delta_ = std::move(on_delta);
}

StateDelta* Dispatcher::delta() {
  if (!on_delta_) return nullptr;
  if (!delta_) {
    delta_.emplace();
    on_delta_();
  }
  return &*delta_;
}

void Dispatcher::charge(Quota& quota, const Allowances& limits, Use use, Payer payer, Instant at) {
  if (!limits.tpm) use.tokens = 0;
  if ((!limits.rpm && !limits.tpm) || use == Use{}) return;
  quota.take(use, limits, at);
  if (!on_delta_) return;
  if (quota.absent > 0) quota.take_for_the_absent(use, limits, at);
  (delta()->*payer.kind)[payer.number] += use;
  quota.unheard += use;
  quota.leeway = leeway_;
}

HedgeBudget& Dispatcher::tenants_hedge_budget(std::uint64_t number) {
  if (hedge_budgets_.size() >= most_hedge_budgets && !hedge_budgets_.contains(number))
    hedge_budgets_.erase(hedge_budgets_.begin());
  return hedge_budgets_[number];
}

// `cost` is that of the request which earns it.
void Dispatcher::add_to_hedging(const RouteRequest& route_request, double change,
                                std::optional<double> cost) {
  const auto add = [&](HedgeBudget& budget, std::uint64_t number) {
    if (cost)
      budget.usual_cost += (*cost - budget.usual_cost) * (budget.usual_cost == 0 ? 1 : 0.02);
    budget.add(change);
    if (StateDelta* told = delta()) {
      told->routes[number].change += change;
      told->routes[number].usual_cost = budget.usual_cost;
    }
  };
  add(route_request.route->retry_budget->hedging, route_request.route->identity);
  const std::uint64_t number = hedge_budget_number(route_request);
  add(tenants_hedge_budget(number), number);
}

// A tenant spends what it has earned itself. It may owe one hedge, while the route owes none.
bool Dispatcher::can_pay_for_hedge(const RouteRequest& route_request, double cost) {
  const double own = tenants_hedge_budget(hedge_budget_number(route_request)).balance;
  return own >= cost || (own >= 0 && route_request.route->retry_budget->hedging.balance >= 0);
}

void Dispatcher::tell_placement(const RouteRequest& route_request, std::size_t index, bool undone) {
  const RoutePolicy& route = *route_request.route;
  if (!on_delta_ || !route.affinity || route.candidates.size() == 1) return;
  delta()->placements.push_back({route.identity,
                                 route.candidates[index].identity,
                                 {route_request.prefix.begin(), route_request.prefix.end()},
                                 undone});
}

std::optional<StateDelta> Dispatcher::take_delta() {
  const std::scoped_lock lock(mutex_);
  if (delta_) spend_.take_changes(delta_->reservations, delta_->spend);
  return std::exchange(delta_, std::nullopt);
}

void Dispatcher::visit_quotas(const StateDelta& delta, const Directory& directory,
                              const QuotaVisitor& visit) {
  for (const auto& [number, use] : delta.tenants) {
    if (const auto found = directory.tenants.find(number); found != directory.tenants.end())
      visit(tenants_[number].quota, found->second, use);
  }
  for (const auto& [number, use] : delta.targets) {
    if (const auto found = directory.targets.find(number); found != directory.targets.end())
      visit(found->second->quota, found->second->limits, use);
  }
}

void Dispatcher::learn(const StateDelta& delta, const Directory& directory, Instant at) {
  const std::scoped_lock lock(mutex_);
  visit_quotas(delta, directory, [&](Quota& quota, const Allowances& limits, Use use) {
    quota.take(use, limits, at);
  });
  spend_.merge(delta.spend);
  for (const SpendDelta& each : delta.reservations) spend_.learn(each);
  for (const auto& [number, hedging] : delta.routes) {
    HedgeBudget& budget = directory.routes.contains(number)
                              ? directory.routes.at(number)->retry_budget->hedging
                              : tenants_hedge_budget(number);
    if (hedging.usual_cost > 0) budget.usual_cost = hedging.usual_cost;
    budget.add(hedging.change);
  }
  for (const StateDelta::Placement& placement : delta.placements) {
    if (directory.routes.contains(placement.route))
      learn_placement(placement, *directory.routes.at(placement.route), at);
  }
}

void Dispatcher::confirm(const StateDelta& delta, const Directory& directory, Instant at) {
  const std::scoped_lock lock(mutex_);
  visit_quotas(delta, directory, [](Quota& quota, const Allowances& /*limits*/, Use use) {
    quota.unheard += {-use.requests, -use.tokens};
  });
  for (const SpendDelta& each : delta.reservations) spend_.confirm(each);
  pump(at);
}

void Dispatcher::count_others(std::int64_t others, bool afresh, const Directory& directory) {
  const std::scoped_lock lock(mutex_);
  leeway_ = others > 0 ? std::optional(most_unheard / static_cast<double>(others)) : std::nullopt;
  const auto set = [&](Quota& quota) {
    quota.leeway = leeway_;
    if (afresh) quota.unheard = quota.assumed = {};
  };
  for (auto& [number, tenant] : tenants_) set(tenant.quota);
  for (const auto& [number, state] : directory.targets) set(state->quota);
  spend_.count_others(others, afresh);
  if (!afresh) return;
  delta_.reset();
  delta();  // for all that has been spent
}

void Dispatcher::count_absent(std::int64_t absent, const Directory& directory, Instant at) {
  const std::scoped_lock lock(mutex_);
  spend_.count_absent(absent);
  const auto set = [&](Quota& quota, const Allowances& limits) {
    if (absent == 0) quota.refund_assumed(limits, at);
    quota.absent = static_cast<double>(absent);
  };
  for (const auto& [number, limits] : directory.tenants) set(tenants_[number].quota, limits);
  for (const auto& [number, state] : directory.targets) set(state->quota, state->limits);
}

StateDelta Dispatcher::levels(const Directory& directory, Instant at) {
  const std::scoped_lock lock(mutex_);
  // Use that is not confirmed yet is left out, since it will arrive in a delta.
  const auto heard = [&](const Quota& quota, const Allowances& limits) {
    Use use = quota.spent(limits, at);
    return use += {-quota.unheard.requests, -quota.unheard.tokens};
  };
  StateDelta found;
  for (const auto& [number, limits] : directory.tenants)
    found.tenants[number] = heard(tenants_[number].quota, limits);
  for (const auto& [number, state] : directory.targets)
    found.targets[number] = heard(state->quota, state->limits);
  return found;
}

void Dispatcher::rise_to(const StateDelta& levels, const Directory& directory, Instant at) {
  const std::scoped_lock lock(mutex_);
  visit_quotas(levels, directory, [&](Quota& quota, const Allowances& limits, Use level) {
    const Use own = quota.spent(limits, at);
    quota.take(
        {std::max(level.requests - own.requests, 0.0), std::max(level.tokens - own.tokens, 0.0)},
        limits, at);
  });
}

}  // namespace tokenpace::routing
