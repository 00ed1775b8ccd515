#pragma once
// Client-side rate limiting for the load generator.

#include <array>
#include <mutex>
#include <optional>
#include <variant>

#include "llm/dialect/rate_limits.h"
#include "model/target.h"

namespace tokenpace::loadgen {

// Keeps one target's requests inside the user's quota: the limits that they stated, and those that
// the replies' headers reveal. It reads no clock, and any thread may use it.
class RateLimiter {
 public:
  // A quota that needs a longer wait than this counts as exhausted.
  static constexpr Duration longest_wait = 2min;

  explicit RateLimiter(const RateLimits& stated) : stated_(stated) {}

  using Usage = std::array<std::int64_t, 4>;  // requests, tokens, input tokens, output tokens
  struct Pass {
    std::int64_t serial = 0;
    Usage own{};
    Usage counted{};  // what the server has surely seen by the time it answers this request
  };
  struct Exhausted {};
  // A Pass, which permits sending now, or the time to ask again.
  std::variant<Pass, Instant, Exhausted> admit(const Tokens& tokens, Instant at);

  // Every Pass must be returned here, with what its reply said about the quota.
  void settle(const Pass& pass, const llm::QuotaReport& report, std::optional<QuotaHit> hit,
              Instant replied_at);

  void restate(const RateLimits& stated);
  void keep_to(double share);  // of the quota, where other processes have the rest
  void forget();               // all that replies have said; only while no Pass is outstanding

 private:
  struct Window {
    std::optional<std::int64_t> limit;
    std::int64_t ceiling = 0;  // on the total sent, until the reset
    Instant reset_at;
  };

  RateLimits stated_;
  std::mutex mutex_;
  double share_ = 1;
  Instant next_at_;
  Usage sent_{}, ended_{};
  std::array<std::optional<Window>, 4> windows_;
  std::int64_t newest_report_ = 0;
  bool exhausted_ = false;
};

}  // namespace tokenpace::loadgen
