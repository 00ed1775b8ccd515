#pragma once
// Enforces a load's limits on requests and duration.

#include <cstdint>
#include <optional>

#include "base/clock.h"

namespace tokenpace::loadgen {

// How much may be sent. Warm-up requests come first and count towards no limit.
struct SendLimits {
  std::int64_t warmup = 0;
  std::optional<std::int64_t> requests, tasks;
  std::optional<Duration> duration;
};

// Lets tasks begin until the limits are reached. It works in rounds, and the time between two does
// not count. It reads no clock and takes no lock.
class RequestLimiter {
 public:
  explicit RequestLimiter(const SendLimits& limits)
      : limits_(limits), warmup_left_(limits.warmup) {}

  // Its time runs from its first task after the warm-up. One that others share runs from
  // `together`, so that all end at one moment.
  void open_round(std::optional<std::int64_t> tasks, std::optional<Instant> together = {});
  void close_round();
  // Lets one more task into a round that has reached its count, unless it was closed.
  void extend_round();

  struct Claim {
    std::int64_t steps = 0;  // fewer than asked for where the limit falls inside the task
    std::int64_t round = 0;
    bool warmup = false;
  };
  std::optional<Claim> begin(std::int64_t steps, Instant at);
  void end(const Claim& claim, std::int64_t steps_sent, Instant at);

  [[nodiscard]] bool spent(Instant at) const;
  [[nodiscard]] bool has_room(Instant at) const { return round_left_ != 0 && !spent(at); }
  [[nodiscard]] std::int64_t active() const { return active_; }
  [[nodiscard]] std::int64_t tasks_begun() const { return tasks_ + warmup_tasks_; }
  // From the first task after the warm-up; nothing before that.
  [[nodiscard]] std::optional<Duration> elapsed(Instant at) const;

 private:
  SendLimits limits_;
  std::int64_t warmup_left_;
  std::int64_t requests_ = 0, tasks_ = 0, warmup_tasks_ = 0, active_ = 0;
  std::int64_t round_ = -1;
  std::optional<std::int64_t> round_left_ = 0;
  bool closed_ = true;
  std::optional<Instant> round_began_;
  Instant last_end_;
  Duration earlier_rounds_{};
};

}  // namespace tokenpace::loadgen
