// The dispatcher's part in a session whose one lease covers many turns.

#include "gateway/routing/dispatcher.h"
#include "gateway/routing/eligibility.h"

namespace tokenpace::routing {

std::optional<Refusal> Dispatcher::begin_turn(Ticket& ticket, const Lease& lease, Instant at) {
  const RouteRequest& route_request = ticket.route_request;
  const std::scoped_lock lock(mutex_);
  const auto too_dear = refusal_for_cost(route_request);
  // Its own earlier turn may still hold a reservation.
  if (too_dear &&
      (too_dear->why != Refusal::Why::tenant_reserved || ticket.reservation.dispatcher == nullptr))
    return too_dear;
  if (route_request.limits.rpm || route_request.limits.tpm) {
    const Duration wait =
        tenants_[route_request.tenant].quota.wait_for(0, route_request.limits, at);
    if (wait > Duration{}) return Refusal{Refusal::Why::tenant_rate, wait};
    charge_tenant(route_request, {.requests = 1}, at);
  }
  charge_target(route_request, lease.index, {.requests = 1}, at);
  reserve_cost(ticket);
  return std::nullopt;
}

void Dispatcher::end_turn(const Ticket& ticket, const Lease& lease, double tokens,
                          std::optional<double> wait_ms, Instant at) {
  const RouteRequest& route_request = ticket.route_request;
  const std::scoped_lock lock(mutex_);
  if (route_request.limits.tpm) charge_tenant(route_request, {.tokens = tokens}, at);
  charge_target(route_request, lease.index, {.tokens = tokens}, at);
  if (!wait_ms) return;
  WaitFeatures features = features_at(route_request, lease.index, at);
  --features.in_flight;  // as a new session would find it
  route_request.route->candidates[lease.index]
      .state
      ->learner(route_request.kind, model_to_teach(route_request, lease.index),
                route_request.tenant)
      ->learn_wait(features, *wait_ms);
}

}  // namespace tokenpace::routing
