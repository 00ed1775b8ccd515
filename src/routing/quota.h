#pragma once

#include <algorithm>
#include <optional>

#include "core/clock.h"
#include "core/policy.h"

namespace tokenpace::routing {

// An allowance a minute that refills evenly. What it has spent is kept, not what is left, so the
// allowance may change under it.
class MinuteBucket {
 public:
  // How long until `amount` fits. More than the whole allowance fits when nothing is spent.
  [[nodiscard]] Duration wait_for(double amount, std::optional<std::int64_t> limit,
                                  Instant at) const {
    if (!limit) return {};
    const auto whole = static_cast<double>(*limit);
    return from_ms(std::max(spent(whole, at) + std::min(amount, whole) - whole, 0.0) / whole *
                   minute_ms);
  }

  void take(double amount, std::optional<std::int64_t> limit, Instant at) {  // or give back
    if (!limit) return;
    spent_ = std::max(spent(static_cast<double>(*limit), at) + amount, 0.0);
    at_ = std::max(at_, at);
  }

 private:
  static constexpr double minute_ms = 60'000;

  [[nodiscard]] double spent(double whole, Instant at) const {
    return std::max(spent_ - (std::max(to_ms(at - at_), 0.0) / minute_ms * whole), 0.0);
  }

  double spent_ = 0;
  Instant at_;
};

// Requests and tokens a minute.
struct Quota {
  MinuteBucket requests, tokens;

  [[nodiscard]] Duration wait_for(double input_tokens, const Allowances& limits, Instant at) const {
    return std::max(requests.wait_for(1, limits.rpm, at),
                    tokens.wait_for(input_tokens, limits.tpm, at));
  }

  void take(double input_tokens, const Allowances& limits, Instant at) {
    requests.take(1, limits.rpm, at);
    tokens.take(input_tokens, limits.tpm, at);
  }
};

}  // namespace tokenpace::routing
