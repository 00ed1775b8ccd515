#pragma once

// A circuit breaker: when to stop using something that keeps failing, and when to try it again.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "base/clock.h"

namespace tokenpace::routing {

enum class Failure : std::uint8_t {
  error,
  hang,
  unreachable,  // no connection, which a request's content cannot cause
};

constexpr std::array<std::string_view, 3> names_of(Failure /*tag*/) {
  return {"errors", "silence", "no_connection"};
}

// Opens after three failures in a row, and then lets one request at a time probe.
class CircuitBreaker {
 public:
  static constexpr int failures_to_open = 3;
  static constexpr Duration first_pause = 1s, first_pause_after_hang = 4s, longest_pause = 30s;
  // A probe that hangs costs its client a long wait, so few calls are spent on them.
  static constexpr int calls_between_hang_probes = 25;
  static constexpr Duration longest_wait_for_calls = 5min;

  [[nodiscard]] bool open() const { return in_a_row_ >= failures_to_open; }
  [[nodiscard]] bool failing() const { return in_a_row_ > 0; }
  [[nodiscard]] double failure_share() const { return failure_share_; }  // recent
  [[nodiscard]] bool wants_probe(Instant at) const {
    return open() && at >= probe_at_ &&
           (calls_until_probe_ == 0 || at >= probe_at_ + longest_wait_for_calls);
  }

  void count_call() { calls_until_probe_ = std::max(calls_until_probe_ - 1, 0); }

  // The next probe is scheduled at once, since this one may never end.
  void begin_probe(Instant late_at) {
    pause_ = std::min(2 * pause_, longest_pause);
    plan_probe(late_at);
  }
  void probe_failed(Failure how, Instant at) {
    hung_ = how == Failure::hang;
    plan_probe(at);
  }
  void probe_told_nothing(Instant at) {
    probe_at_ = at;
    calls_until_probe_ = 0;
  }

  // A first token closes it, but one more failure opens it again until a reply has ended well.
  void answered(Instant at) {
    if (!open()) return;
    in_a_row_ = failures_to_open - 1;
    failure_share_ = 0;
    closed_at_ = at;
  }

  void succeeded() {
    failure_share_ = failure_share_ < 1e-6 ? 0 : failure_share_ * (1 - weight);
    in_a_row_ = 0;
    pause_ = first_pause;
  }

  // Returns whether it counted. A request that was sent before the last recovery does not.
  bool failed(Failure how, Instant sent_at, Instant at) {
    if (open() || sent_at < closed_at_) return false;
    if (++in_a_row_ == failures_to_open) trip(how, at);
    return true;
  }
  void count_failure() { failure_share_ += weight * (1 - failure_share_); }

  void trip(Failure how, Instant at) {
    in_a_row_ = failures_to_open;
    hung_ = how == Failure::hang;
    if (hung_) pause_ = std::max(pause_, first_pause_after_hang);
    plan_probe(at);
  }

 private:
  static constexpr double weight = 0.02;

  void plan_probe(Instant from) {
    probe_at_ = from + pause_;
    calls_until_probe_ = hung_ ? calls_between_hang_probes : 0;
  }

  int in_a_row_ = 0, calls_until_probe_ = 0;
  bool hung_ = false;
  double failure_share_ = 0;
  Duration pause_ = first_pause;
  Instant probe_at_, closed_at_;
};

}  // namespace tokenpace::routing
