#pragma once
// The state of a measurement that is under way, for the progress line.
#include <cstdint>
#include <optional>

#include <string>
#include "base/clock.h"

namespace tokenpace::results {

struct Progress {
  enum class Phase : std::uint8_t {
    calibrating,
    connecting,
    warming_up,
    measuring,
    held_up,
    pacing,
    idling,
    probing,
    finishing
  };

  Phase phase = Phase::calibrating;
  std::string target;  // where there are several
  std::int64_t requests = 0, failed = 0, in_flight = 0;
  std::optional<double> recent_ttft_ms;  // a median
  bool in_tokens = true;                 // else that is of the first output
  Duration elapsed{};
  std::optional<Duration> likely_left;
  std::optional<Duration> most_left;  // until sending stops for certain
};

}  // namespace tokenpace::results
