// Applies a key's limits to its batches, which wait their turn and leave room for live requests.
#include <algorithm>

#include "gateway/routing/dispatcher.h"

namespace tokenpace::routing {

std::optional<Refusal> Dispatcher::wait_for_spare_quota(const RouteRequest& route_request) {
  const Quota& quota = tenants_[route_request.tenant].quota;
  const Allowances& limits = route_request.limits;
  const auto until_half_is_left = [&](const MinuteBucket& bucket, double amount,
                                      std::optional<std::int64_t> limit) {
    return bucket.wait_for(amount + (static_cast<double>(limit.value_or(0)) / 2), limit,
                           route_request.at);
  };
  const Duration wait =
      std::max(until_half_is_left(quota.requests, 1, limits.rpm),
               until_half_is_left(quota.tokens, route_request.tokens, limits.tpm));
  if (wait == Duration{} && !quota.is_in_doubt(route_request.tokens, limits)) return std::nullopt;
  return Refusal{Refusal::Why::tenant_rate, wait};
}

std::optional<Refusal> Dispatcher::enter_if_spare(Ticket& ticket) {
  const RouteRequest& route_request = ticket.route_request;
  const std::optional<std::int64_t> cap = route_request.limits.max_concurrency;
  if (!cap && !route_request.limits.rpm && !route_request.limits.tpm &&
      route_request.cost.most_usd == 0)
    return std::nullopt;
  const std::scoped_lock lock(mutex_);
  if (const auto refusal = refusal_for_cost(route_request)) return refusal;
  if (cap && tenants_[route_request.tenant].open >= std::max<std::int64_t>(*cap / 2, 1))
    return Refusal{Refusal::Why::tenant_concurrency, {}};
  const std::optional<Refusal> refusal = wait_for_spare_quota(route_request);
  if (!refusal) let_in(ticket);
  return refusal;
}

bool Dispatcher::charge_if_spare(const RouteRequest& route_request) {
  if (!route_request.limits.rpm && !route_request.limits.tpm) return true;
  const std::scoped_lock lock(mutex_);
  if (wait_for_spare_quota(route_request)) return false;
  charge_tenant(route_request, {1, route_request.tokens}, route_request.at);
  return true;
}

}  // namespace tokenpace::routing
