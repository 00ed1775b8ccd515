#include "loadgen/runner/prober.h"

#include <algorithm>

namespace tokenpace::loadgen {
namespace {

net::Route impatient(net::Route route) {
  route.connect_timeout = std::min<Duration>(route.connect_timeout, 5s);
  return route;
}

}  // namespace

Prober::Prober(TargetState& target_state, CostLimiter& cost_limiter, llm::CallSettings call,
               std::function<bool()> interrupted)
    : target_state_(target_state),
      cost_limiter_(cost_limiter),
      call_(std::move(call)),
      interrupted_(std::move(interrupted)),
      route_(impatient(target_state.route)),
      probe_(route_, interrupted_) {
  call_.key_command = target_state.target.key_command;
}

void Prober::with_another(TargetState& target_state, llm::CallSettings call,
                          const std::function<void(Prober&)>& work) {
  Prober other(target_state, cost_limiter_, std::move(call), interrupted_);
  work(other);
  if (other.spent_usd_) spent_usd_ = spent_usd_.value_or(0) + *other.spent_usd_;
  if (other.stopped_) stopped_ = other.stopped_;
  rate_limited_ += other.rate_limited_;
}

llm::Call::Outcome Prober::ask(Request request, bool stream) {
  std::optional<RateLimiter::Pass> pass;
  while (!pass && !stopped_) {
    const auto answer = target_state_.rate_limiter.admit(request.likely, now());
    if (const auto* granted = std::get_if<RateLimiter::Pass>(&answer)) {
      pass = *granted;
    } else if (const auto* until = std::get_if<Instant>(&answer); until == nullptr) {
      stopped_ = StopReason::quota;
    } else if (!probe_.wait_until(*until)) {
      stopped_ = StopReason::interrupted;
    }
  }
  const std::optional<Price>& price = target_state_.target.price;
  const auto reserved = pass ? cost_limiter_.reserve(price, request.most) : std::nullopt;
  if (pass && !reserved) stopped_ = StopReason::max_cost;
  if (!pass || !reserved) return {.record = {.status = Status::cancelled}};

  llm::CallSettings call = call_;
  call.stream = stream;
  const Instant sent_at = now();
  llm::Call::Outcome outcome = probe_.call(std::move(request.wire), call, request.input);
  Record& record = outcome.record;
  if (!target_state_.first_token_at &&
      (record.status == Status::ok || record.status == Status::empty))
    target_state_.first_token_at =
        record.ttft_ms ? sent_at + from_ms(*record.ttft_ms) : outcome.ended_at;
  cost_limiter_.settle(*reserved, price, record, CostLimiter::Bound::guessed);
  if (record.cost_usd) spent_usd_ = spent_usd_.value_or(0) + *record.cost_usd;
  target_state_.rate_limiter.settle(*pass, outcome.quota, record.quota, outcome.replied_at);
  rate_limited_ += record.status == Status::rate_limited ? 1 : 0;
  if (record.quota == QuotaHit::exhausted) stopped_ = StopReason::quota;
  if (record.status == Status::cancelled) stopped_ = StopReason::interrupted;
  return outcome;
}

}  // namespace tokenpace::loadgen
