#include "loadgen/generator/request_limiter.h"

#include <algorithm>

namespace tokenpace::loadgen {

void RequestLimiter::open_round(std::optional<std::int64_t> tasks,
                                std::optional<Instant> together) {
  if (round_began_) earlier_rounds_ += last_end_ - *round_began_;
  round_began_ = warmup_left_ == 0 ? together : std::nullopt;
  if (round_began_) last_end_ = *round_began_;
  round_left_ = tasks;
  closed_ = false;
  ++round_;
}

void RequestLimiter::close_round() {
  round_left_ = 0;
  closed_ = true;
}

void RequestLimiter::extend_round() {
  if (!closed_ && round_left_ == 0) round_left_ = 1;
}

std::optional<RequestLimiter::Claim> RequestLimiter::begin(std::int64_t steps, Instant at) {
  if (!has_room(at)) return std::nullopt;
  ++active_;
  Claim claim{.steps = steps, .round = round_, .warmup = warmup_left_ > 0};
  if (claim.warmup) {
    claim.steps = std::min(steps, warmup_left_);
    warmup_left_ -= claim.steps;
    ++warmup_tasks_;
    return claim;
  }
  if (limits_.requests) claim.steps = std::min(steps, *limits_.requests - requests_);
  requests_ += claim.steps;
  ++tasks_;
  if (round_left_) --*round_left_;
  if (!round_began_) round_began_ = at;
  return claim;
}

void RequestLimiter::end(const Claim& claim, std::int64_t steps_sent, Instant at) {
  --active_;
  if (!claim.warmup) requests_ -= claim.steps - steps_sent;
  last_end_ = std::max(last_end_, at);
}

bool RequestLimiter::spent(Instant at) const {
  return (limits_.requests && requests_ >= *limits_.requests) ||
         (limits_.tasks && tasks_ >= *limits_.tasks) ||
         (limits_.duration && elapsed(at) >= *limits_.duration);
}

std::optional<Duration> RequestLimiter::elapsed(Instant at) const {
  if (tasks_ == 0 && !round_began_) return std::nullopt;
  if (!round_began_) return earlier_rounds_;
  const bool resting = round_left_ == 0 && active_ == 0;
  return earlier_rounds_ + std::max((resting ? last_end_ : at) - *round_began_, Duration{});
}

}  // namespace tokenpace::loadgen
