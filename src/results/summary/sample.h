#pragma once
// The compact form of a record that the analysis keeps in memory.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "model/record.h"

namespace tokenpace::results {

// A figure in four bytes: exact to 1 / PerUnit up to 2^31 of those, and a thousand times coarser
// beyond. It reads as a double, and as NaN where it is unknown.
template <std::int64_t PerUnit>
class Packed {
 public:
  Packed() = default;
  template <class T>
  Packed(const std::optional<T>& figure) {
    if (!figure || !(*figure >= 0)) return;
    const double steps = (static_cast<double>(*figure) * PerUnit) + 0.5;
    const double coarse = std::min(fine + (steps / coarser) + 0.5, none - 1.0);
    bits_ = static_cast<std::uint32_t>(steps < fine ? steps : coarse);
  }

  operator double() const {
    if (bits_ < fine) return static_cast<double>(bits_) / PerUnit;
    return bits_ == none ? std::numeric_limits<double>::quiet_NaN()
                         : static_cast<double>(bits_ - fine) * coarser / PerUnit;
  }
  bool operator<(const Packed& other) const { return bits_ < other.bits_; }
  [[nodiscard]] double or_zero() const { return bits_ == none ? 0 : static_cast<double>(*this); }

 private:
  static constexpr std::uint32_t fine = 1U << 31U, none = ~0U;
  static constexpr double coarser = 1'000;
  std::uint32_t bits_ = none;
};

using Millis = Packed<1'000>;

// What analysis keeps of each record: ten million of them fit in 720 MB.
struct Sample {
  static constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

  WallTime started_at;
  Millis ttft_ms, ttfo_ms, total_ms, max_gap_ms, task_ms, stall_ms;
  Packed<1'000'000> tpot_ms, tps;
  Packed<1> input_tokens, output_tokens;
  Millis rtt_ms, duration_ms, send_lag_ms, read_lag_ms,
      cap_wait_ms;  // but for the first, never unknown
  Status status = Status::ok;
  CacheState cache = CacheState::unknown;
  bool timing_uncertain : 1 = false;
  bool untimed : 1 = false;      // as in a record
  bool unfinished : 1 = false;   // a task that has not been seen to end
  bool follow_up : 1 = false;    // a later step of a task
  bool opens_round : 1 = false;  // time that is not the result's passed before it
  // False from a request that was cancelled or lost to the end of its result. Those are no fair
  // sample, since the quick ones among them ended and the slow ones did not.
  bool fair : 1 = true;

  // What the user waited for: the first output, or the first token where there was none.
  [[nodiscard]] double wait_ms() const { return std::isnan(ttfo_ms) ? ttft_ms : ttfo_ms; }
};
static_assert(sizeof(Sample) <= 72);

// A task that is still running, or whose last spans were lost. It has taken at least its duration.
constexpr std::string_view unfinished_reason = "unfinished";
bool has_not_finished(const Record& record);

Sample sample_of(const Record& record);

}  // namespace tokenpace::results
