#include "load/quota.h"

namespace tokenpace {

bool Quota::exhausted_locked(Instant at) const {
  return closed_ || (limits_.requests && taken_ >= limits_.warmup + *limits_.requests) ||
         (limits_.duration && started_at_ && at - *started_at_ >= *limits_.duration);
}

std::optional<Quota::Ticket> Quota::take(Instant at) {
  const std::scoped_lock lock(mutex_);
  if (exhausted_locked(at)) return std::nullopt;
  const Ticket ticket{.id = limits_.first_id + taken_, .warmup = taken_ < limits_.warmup};
  if (!ticket.warmup && !started_at_) started_at_ = at;
  ++taken_;
  return ticket;
}

void Quota::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
}

bool Quota::exhausted(Instant at) const {
  const std::scoped_lock lock(mutex_);
  return exhausted_locked(at);
}

std::optional<Instant> Quota::started_at() const {
  const std::scoped_lock lock(mutex_);
  return started_at_;
}

}  // namespace tokenpace
