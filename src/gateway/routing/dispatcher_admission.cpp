// Applies a key's limits to its requests. Its batches wait their turn, and leave room for the rest.
#include <algorithm>

#include "gateway/routing/dispatcher.h"

namespace tokenpace::routing {
namespace {

bool has_limits(const RouteRequest& route_request) {
  return route_request.limits.max_concurrency || route_request.limits.rpm ||
         route_request.limits.tpm;
}

bool must_enter(const Ticket& ticket) {
  return !ticket.admitted &&
         (has_limits(ticket.route_request) || ticket.route_request.cost.most_usd > 0);
}

}  // namespace

std::optional<Refusal> Dispatcher::refusal_for(const RouteRequest& route_request) {
  if (const auto refusal = refusal_for_cost(route_request)) return refusal;
  const Tenant& tenant = tenants_[route_request.tenant];
  if (route_request.limits.max_concurrency && tenant.open >= *route_request.limits.max_concurrency)
    return Refusal{Refusal::Why::tenant_concurrency};
  if (const Duration wait =
          tenant.quota.wait_for(route_request.tokens, route_request.limits, route_request.at);
      wait > Duration{})
    return Refusal{Refusal::Why::tenant_rate, wait};
  return std::nullopt;
}

void Dispatcher::let_in(Ticket& ticket) {
  const RouteRequest& route_request = ticket.route_request;
  ticket.admitted = true;
  reserve_cost(ticket);
  if (!has_limits(route_request)) return;
  ticket.counted = true;
  charge_tenant(route_request, {1, route_request.tokens}, route_request.at);
  ++tenants_[route_request.tenant].open;
  ticket.charged_tokens = route_request.tokens;
}

std::optional<Refusal> Dispatcher::enter(Ticket& ticket) {
  if (!must_enter(ticket)) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  const std::optional<Refusal> refusal = refusal_for(ticket.route_request);
  if (!refusal) let_in(ticket);
  return refusal;
}

bool Dispatcher::enter_if_sure(Ticket& ticket) {
  const RouteRequest& route_request = ticket.route_request;
  if (!must_enter(ticket)) return true;
  const std::scoped_lock lock(mutex_);
  if (refusal_for(route_request)) return true;
  if (tenants_[route_request.tenant].quota.is_in_doubt(route_request.tokens,
                                                       route_request.limits) ||
      spend_.is_in_doubt(route_request.tenant, route_request.cost))
    return false;
  let_in(ticket);
  return true;
}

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
  if (!must_enter(ticket)) return std::nullopt;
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
