#pragma once

// Rate limits on requests and tokens per minute, which replicas can share.

#include <algorithm>
#include <optional>

#include "base/clock.h"
#include "model/policy.h"

namespace tokenpace::routing {

// A token bucket that refills evenly over a minute. It stores what is spent, not what is left, so
// the limit may change at any time.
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

  [[nodiscard]] double spent(double whole, Instant at) const {
    return std::max(spent_ - (std::max(to_ms(at - at_), 0.0) / minute_ms * whole), 0.0);
  }

 private:
  static constexpr double minute_ms = 60'000;

  double spent_ = 0;
  Instant at_;
};

struct Use {
  double requests = 0, tokens = 0;

  Use& operator+=(const Use& more) {
    requests += more.requests;
    tokens += more.tokens;
    return *this;
  }
  bool operator==(const Use&) const = default;
};

// Requests and tokens a minute.
struct Quota {
  MinuteBucket requests, tokens;
  // In a cluster: what this replica has used that the others may not know of yet, and the largest
  // share of a limit that this may reach.
  Use unheard;
  std::optional<double> leeway;
  // Each unreachable replica is assumed to use as much as this one, which keeps this one to its
  // share. `assumed` is what has been charged for them.
  double absent = 0;
  Use assumed;

  [[nodiscard]] Duration wait_for(double input_tokens, const Allowances& limits, Instant at) const {
    return std::max(requests.wait_for(1 + absent, limits.rpm, at),
                    tokens.wait_for(input_tokens * (1 + absent), limits.tpm, at));
  }

  // Must it hear from the others before it takes more?
  [[nodiscard]] bool is_in_doubt(double input_tokens, const Allowances& limits) const {
    if (!leeway || unheard.requests < 1) return false;
    const auto passes = [share = *leeway](double amount, std::optional<std::int64_t> limit) {
      return limit && amount > share * static_cast<double>(*limit);
    };
    return passes(unheard.requests + 1, limits.rpm) ||
           passes(unheard.tokens + input_tokens, limits.tpm);
  }

  void take(Use use, const Allowances& limits, Instant at) {  // or give back
    requests.take(use.requests, limits.rpm, at);
    tokens.take(use.tokens, limits.tpm, at);
  }

  void take_for_the_absent(Use own, const Allowances& limits, Instant at) {
    const Use theirs{own.requests * absent, own.tokens * absent};
    take(theirs, limits, at);
    assumed += theirs;
  }

  // For when they are back, and say what they really used. Some of it may have refilled already.
  void refund_assumed(const Allowances& limits, Instant at) {
    const Use now_spent = spent(limits, at);
    const double theirs = absent / (1 + absent);
    take({-std::min(assumed.requests, now_spent.requests * theirs),
          -std::min(assumed.tokens, now_spent.tokens * theirs)},
         limits, at);
    assumed = {};
  }

  [[nodiscard]] Use spent(const Allowances& limits, Instant at) const {
    return {requests.spent(static_cast<double>(limits.rpm.value_or(0)), at),
            tokens.spent(static_cast<double>(limits.tpm.value_or(0)), at)};
  }
};

}  // namespace tokenpace::routing
