#include "gateway/routing/health.h"

#include <algorithm>

namespace tokenpace::routing {

const Health::Tenant* Health::find(std::uint64_t tenant) const {
  const auto found = tenants_.find(tenant);
  return found == tenants_.end() ? nullptr : &found->second;
}

CircuitBreaker* Health::breaker_of(std::uint64_t tenant, Probe probe) {
  if (probe == Probe::shared) return &shared_;
  const auto found = probe == Probe::none ? tenants_.end() : tenants_.find(tenant);
  return found == tenants_.end() ? nullptr : &found->second.breaker;
}

Health::Tenant& Health::find_or_add(std::uint64_t tenant, Instant at) {
  if (tenants_.size() >= most_tenants && !tenants_.contains(tenant))
    tenants_.erase(std::ranges::min_element(
        tenants_, {}, [](const auto& each) { return each.second.failed_at; }));
  Tenant& found = tenants_[tenant];
  found.failed_at = at;
  return found;
}

Health::View Health::seen_by(std::uint64_t tenant, Instant at) const {
  View view{.ejected = shared_.open(),
            .probe = shared_.wants_probe(at) ? Probe::shared : Probe::none,
            .failure_share = shared_.failure_share(),
            .paused_until = paused_until_};
  const Tenant* own = find(tenant);
  if (own == nullptr) return view;
  view.failing = own->breaker.failing();
  view.failure_share = std::max(view.failure_share, own->breaker.failure_share());
  view.paused_until = std::max(view.paused_until, own->paused_until);
  // A tenant whose own requests fail must not use up the probes of the rest.
  if (own->breaker.open()) {
    view.ejected = true;
    view.probe = own->breaker.wants_probe(at) ? Probe::tenants : Probe::none;
  }
  return view;
}

bool Health::lacks(std::uint64_t tenant, std::uint64_t model, Instant at) const {
  const Tenant* own = find(tenant);
  if (own == nullptr) return false;
  const auto found = own->lacking.find(model);
  return found != own->lacking.end() && at < found->second;
}

bool Health::serves_another(std::uint64_t tenant, Instant at) const {
  return std::ranges::any_of(answers_, [&](const Answer& answer) {
    return answer.tenant != tenant && at < answer.at + answer_vouches_for &&
           !seen_by(answer.tenant, at).ejected;
  });
}

void Health::count_call(std::uint64_t tenant) {
  shared_.count_call();
  if (CircuitBreaker* own = breaker_of(tenant)) own->count_call();
}

void Health::begin_probe(std::uint64_t tenant, Probe probe, Instant late_at) {
  if (CircuitBreaker* tested = breaker_of(tenant, probe)) tested->begin_probe(late_at);
}

void Health::probe_failed(std::uint64_t tenant, Probe probe, Failure how, Instant at) {
  if (CircuitBreaker* tested = breaker_of(tenant, probe)) tested->probe_failed(how, at);
}

void Health::probe_told_nothing(std::uint64_t tenant, Probe probe, Instant at) {
  if (CircuitBreaker* tested = breaker_of(tenant, probe)) tested->probe_told_nothing(at);
}

void Health::answered(std::uint64_t tenant, Instant at) {
  if (answers_[0].tenant != tenant) answers_[1] = answers_[0];
  answers_[0] = {tenant, at};
  failing_.clear();
  ejected_for_its_users_ = false;
  shared_.answered(at);
  if (CircuitBreaker* own = breaker_of(tenant)) own->answered(at);
}

void Health::succeeded(std::uint64_t tenant) {
  shared_.succeeded();
  if (CircuitBreaker* own = breaker_of(tenant)) own->succeeded();
}

bool Health::confirms(std::uint64_t tenant) {
  if (failing_.size() < tenants_to_confirm && std::ranges::count(failing_, tenant) == 0)
    failing_.push_back(tenant);
  return failing_.size() == tenants_to_confirm;
}

void Health::strike(std::uint64_t tenant, Failure how, Instant sent_at, Instant at) {
  if (!ejected()) cause_ = how;
  CircuitBreaker& own = find_or_add(tenant, at).breaker;
  const bool counted = own.failed(how, sent_at, at);
  if (counted && sent_at >= answers_[0].at && confirms(tenant) && !shared_.open())
    shared_.trip(how, at);
  if (own.open() && !serves_another(tenant, at)) ejected_for_its_users_ = true;
}

void Health::failed(std::uint64_t tenant, Failure how, Instant sent_at, Instant at) {
  if (how == Failure::unreachable) {
    if (!ejected()) cause_ = how;
    shared_.count_failure();
    shared_.failed(how, sent_at, at);
    return;
  }
  find_or_add(tenant, at).breaker.count_failure();
  strike(tenant, how, sent_at, at);
}

void Health::is_late(std::uint64_t tenant, Instant sent_at, Instant at) {
  strike(tenant, Failure::hang, sent_at, at);
}

void Health::pause(std::uint64_t tenant, Instant until, Instant at) {
  Tenant& own = find_or_add(tenant, at);
  own.paused_until = std::max(own.paused_until, until);
  if (!confirms(tenant)) return;
  // For no longer than each of them was asked to wait.
  for (const std::uint64_t other : failing_)
    until = std::min(until, seen_by(other, at).paused_until);
  paused_until_ = std::max(paused_until_, until);
}

void Health::deny(std::uint64_t tenant, std::uint64_t model, Instant at) {
  auto& lacking = find_or_add(tenant, at).lacking;
  lacking[model] = at + denial_believed_for;
  if (lacking.size() > most_models)
    lacking.erase(
        std::ranges::min_element(lacking, {}, [](const auto& each) { return each.second; }));
}

}  // namespace tokenpace::routing
