#pragma once
#include <cstdint>
#include <mutex>
#include <optional>

#include "core/clock.h"

namespace tokenpace {

// How much may be sent. Warm-up requests come first and count towards neither limit.
struct SendLimits {
  std::int64_t first_id = 0;
  std::int64_t warmup = 0;
  std::optional<std::int64_t> requests;
  std::optional<Duration> duration;
};

// Numbers requests in send order until the limits are reached. Shared by all sending threads.
class Quota {
 public:
  explicit Quota(const SendLimits& limits) : limits_(limits) {}

  struct Ticket {
    std::int64_t id = 0;
    bool warmup = false;
  };
  std::optional<Ticket> take(Instant at);
  void close();

  [[nodiscard]] bool exhausted(Instant at) const;
  // When the first request after the warm-up went.
  [[nodiscard]] std::optional<Instant> started_at() const;

 private:
  [[nodiscard]] bool exhausted_locked(Instant at) const;

  SendLimits limits_;
  mutable std::mutex mutex_;
  std::int64_t taken_ = 0;
  std::optional<Instant> started_at_;
  bool closed_ = false;
};

}  // namespace tokenpace
