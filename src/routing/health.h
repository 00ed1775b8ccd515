#pragma once

#include <algorithm>

#include "core/clock.h"

namespace tokenpace::routing {

// Ejects a target that keeps failing, and lets one request at a time find out whether it is back.
class Health {
 public:
  static constexpr int failures_to_eject = 3;
  static constexpr Duration first_pause = 1s, longest_pause = 30s;

  [[nodiscard]] bool ejected() const { return in_a_row_ >= failures_to_eject; }
  [[nodiscard]] bool wants_probe(Instant at) const {
    return ejected() && !probing_ && at >= probe_at_;
  }
  [[nodiscard]] double failure_share() const { return failure_share_; }  // of late

  void begin_probe() { probing_ = true; }
  void end_probe() { probing_ = false; }

  void succeeded() {
    failure_share_ = ejected() || failure_share_ < 1e-6 ? 0 : failure_share_ * (1 - weight);
    in_a_row_ = 0;
  }

  void failed(bool was_probe, Instant at) {
    failure_share_ += weight * (1 - failure_share_);
    if (ejected() && !was_probe) return;
    pause_ = ejected() ? std::min(2 * pause_, longest_pause) : first_pause;
    in_a_row_ = std::min(in_a_row_ + 1, failures_to_eject);
    probe_at_ = at + pause_;
  }

 private:
  static constexpr double weight = 0.02;

  int in_a_row_ = 0;
  double failure_share_ = 0;
  Duration pause_ = first_pause;
  Instant probe_at_;
  bool probing_ = false;
};

}  // namespace tokenpace::routing
