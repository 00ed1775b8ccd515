// A key's limits for its batches, which wait for them and leave part for its live requests.
#include <algorithm>

#include "gateway/routing/dispatcher.h"

namespace tokenpace::routing {

std::optional<Refusal> Dispatcher::wait_for_spare_quota(const RouteRequest& demand) {
  const Quota& quota = tenants_[demand.tenant].quota;
  const Allowances& limits = demand.limits;
  const auto until_half_is_left = [&](const MinuteBucket& bucket, double amount,
                                      std::optional<std::int64_t> limit) {
    return bucket.wait_for(amount + (static_cast<double>(limit.value_or(0)) / 2), limit, demand.at);
  };
  const Duration wait = std::max(until_half_is_left(quota.requests, 1, limits.rpm),
                                 until_half_is_left(quota.tokens, demand.tokens, limits.tpm));
  if (wait == Duration{} && !quota.is_in_doubt(demand.tokens, limits)) return std::nullopt;
  return Refusal{Refusal::Why::tenant_rate, wait};
}

std::optional<Refusal> Dispatcher::enter_if_spare(Ticket& ticket) {
  const RouteRequest& demand = ticket.demand;
  const std::optional<std::int64_t> cap = demand.limits.max_concurrency;
  if (!cap && !demand.limits.rpm && !demand.limits.tpm) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  if (cap && tenants_[demand.tenant].open >= std::max<std::int64_t>(*cap / 2, 1))
    return Refusal{Refusal::Why::tenant_concurrency, {}};
  const std::optional<Refusal> refusal = wait_for_spare_quota(demand);
  if (!refusal) let_in(ticket);
  return refusal;
}

bool Dispatcher::charge_if_spare(const RouteRequest& demand) {
  if (!demand.limits.rpm && !demand.limits.tpm) return true;
  const std::scoped_lock lock(mutex_);
  if (wait_for_spare_quota(demand)) return false;
  charge_tenant(demand, {1, demand.tokens}, demand.at);
  return true;
}

}  // namespace tokenpace::routing
