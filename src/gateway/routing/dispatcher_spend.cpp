// Applies a key's dollar limits: reserves before a call, and settles after it.
#include "gateway/routing/dispatcher.h"

namespace tokenpace::routing {

CostReservation::~CostReservation() {
  if (dispatcher != nullptr) dispatcher->settle(*this, tenant, 0, {});
}

std::optional<Refusal> Dispatcher::refusal_for_cost(const RouteRequest& route_request) const {
  const CostEstimate& cost = route_request.cost;
  const auto shortfall = spend_.shortfall(route_request.tenant, cost);
  if (!shortfall) return std::nullopt;
  if (shortfall->only_reserved) return Refusal{Refusal::Why::tenant_reserved};
  return Refusal{shortfall->period == SpendPeriod::day ? Refusal::Why::tenant_daily_cost
                                                       : Refusal::Why::tenant_monthly_cost,
                 days_of(shortfall->period, cost.at).second - cost.at};
}

void Dispatcher::reserve_cost(Ticket& ticket) {
  const RouteRequest& route_request = ticket.route_request;
  CostReservation& reservation = ticket.reservation;
  if (route_request.cost.most_usd == 0 || reservation.dispatcher != nullptr) return;
  reservation.dispatcher = this;
  reservation.tenant = route_request.tenant;
  reservation.usd = spend_.reserve(route_request.tenant, route_request.cost);
  delta();
}

void Dispatcher::settle(CostReservation& reservation, std::uint64_t tenant, double usd,
                        WallTime at) {
  if (reservation.dispatcher == nullptr && usd <= 0) return;
  const std::scoped_lock lock(mutex_);
  if (reservation.dispatcher != nullptr) spend_.release(tenant, reservation.usd);
  reservation.dispatcher = nullptr;
  if (usd > 0) spend_.charge(tenant, usd, at);
  delta();
}

void Dispatcher::with_spend(const std::function<void(SpendLedger&)>& work) {
  const std::scoped_lock lock(mutex_);
  work(spend_);
}

}  // namespace tokenpace::routing
