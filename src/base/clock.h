#pragma once

// The monotonic and wall clocks, their text forms, and the arrival times of packets.

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace tokenpace::inline base {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
using WallTime = std::chrono::sys_time<std::chrono::microseconds>;

inline Instant now() { return std::chrono::steady_clock::now(); }
WallTime wall_now();

// Milliseconds, rounded to the microsecond.
double to_ms(Duration duration);
Duration from_ms(double ms);

inline WallTime time_after(WallTime start, double ms) {
  return start + std::chrono::round<WallTime::duration>(from_ms(ms));
}

inline Duration scaled(Duration duration, double factor) {
  return std::chrono::duration_cast<Duration>(duration * factor);
}

// RFC 3339 in UTC with microseconds: 2026-01-02T03:04:05.000006Z.
std::string format_time(WallTime time);
std::optional<WallTime> parse_time(std::string_view text);
std::string format_minute(WallTime time);  // 2026-01-02 03:04

// Converts one run's monotonic instants to dates, so that a jump of the wall clock cannot reorder
// them.
struct Epoch {
  Instant instant = now();
  WallTime wall = wall_now();

  [[nodiscard]] WallTime date(Instant at) const {
    return wall + std::chrono::duration_cast<std::chrono::microseconds>(at - instant);
  }
};

// When the bytes of one read reached this machine.
struct Arrival {
  Instant at;           // None of them came later.
  Instant earliest;     // None of them came sooner.
  bool stamped = true;  // `at` is the kernel's time for the last of them, not the reader's.

  static Arrival exactly(Instant at) { return {.at = at, .earliest = at}; }
};

// Moves the kernel's wall-clock packet times onto the monotonic clock.
class StampConverter {
 public:
  // `offset` is wall minus monotonic time as of `read_at`. A packet stamped before a step of the
  // wall clock is converted with the offset from before it. A stamp that fits neither offset is
  // dropped in favour of the reader's own time.
  Arrival convert(Duration stamp, Duration offset, Instant earliest, Instant read_at);

 private:
  std::optional<Duration> offset_;
  std::optional<Duration> offset_before_step_;
};

}  // namespace tokenpace::inline base
