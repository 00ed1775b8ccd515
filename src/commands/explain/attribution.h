#pragma once
// Splits the wait for a first output into its causes. docs/design/explain.md gives the method.
#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "commands/explain/waits.h"
#include "stats/length_curve.h"
#include "stats/moments.h"

namespace tokenpace::explain {

enum class Part : std::uint8_t {
  network,
  queue,
  prefill,
  cold_start,
  thinking,
  other,
  generation,
  leading_silence
};
constexpr std::array<std::string_view, 8> names_of(Part /*tag*/) {
  return {"network",  "queue", "prefill",    "cold_start",
          "thinking", "other", "generation", "leading_silence"};
}
constexpr std::array all_parts{Part::network,    Part::queue,          Part::prefill,
                               Part::cold_start, Part::thinking,       Part::other,
                               Part::generation, Part::leading_silence};

constexpr std::int64_t fewest_for_a_tail = 3;

enum class Basis : std::uint8_t { measured, reported, inferred };
constexpr std::array<std::string_view, 3> names_of(Basis /*tag*/) {
  return {"measured", "server-reported", "inferred"};
}

// Means over some requests. The parts that are known add up to the wait.
struct Split {
  std::int64_t requests = 0;
  double wait_ms = 0;
  std::array<std::optional<double>, all_parts.size()> parts_ms;
  std::array<Basis, all_parts.size()> bases{};

  void set(Part part, std::optional<double> ms, Basis basis) {
    parts_ms.at(static_cast<std::size_t>(part)) = ms;
    bases.at(static_cast<std::size_t>(part)) = basis;
  }
  [[nodiscard]] double ms(Part part) const {
    return parts_ms.at(static_cast<std::size_t>(part)).value_or(0);
  }
  [[nodiscard]] bool knows(Part part) const {
    return parts_ms.at(static_cast<std::size_t>(part)).has_value();
  }
  [[nodiscard]] Basis basis(Part part) const { return bases.at(static_cast<std::size_t>(part)); }
};

// What a target does with no load of ours on it.
class WaitModel {
 public:
  // `stream` is whether the requests to be split were streamed.
  WaitModel(std::span<const Phase> phases, bool stream);

  [[nodiscard]] Split split(std::span<const Wait> some, std::span<const Wait> all) const;
  // Of those among `all` that made a wait above this percentile.
  [[nodiscard]] Split split_tail(std::span<const Wait> tail, std::span<const Wait> all,
                                 double percent) const;

  // To the first token, less all but the round trip, the prefill and the server's fixed delay.
  [[nodiscard]] double service_ms(const Wait& wait) const;
  // What is left of the wait when all that can be said of this one request is taken out.
  [[nodiscard]] double rest_ms(const Wait& wait) const;
  // Where a few slow requests make up what load seems to add, met no more load than the others, and
  // could have spared so few idle ones by chance: the rest_ms above which load is not blamed.
  [[nodiscard]] std::optional<double> doubtful_above_ms(std::span<const Wait> waits) const;

  [[nodiscard]] const std::optional<stats::LengthCurve>& curve() const { return curve_; }
  [[nodiscard]] bool curve_is_loaded() const { return curve_is_loaded_; }
  // Is there no curve, because the wait grows in steps whose size the lengths do not show?
  [[nodiscard]] bool chunk_in_doubt() const { return chunk_in_doubt_; }
  [[nodiscard]] double round_trip_ms() const { return round_trip_ms_; }
  [[nodiscard]] bool round_trip_from_listing() const { return from_listing_; }

 private:
  [[nodiscard]] std::optional<double> slow_spell_above_ms(std::span<const Wait> waits) const;
  struct Known {
    double network = 0, queue = 0, prefill = 0, cold_start = 0, thinking = 0, generation = 0,
           silence = 0;
  };

  void find_round_trip(std::span<const Phase> phases);
  void fit_curve(std::span<const Phase> phases);
  void find_baseline(std::span<const Phase> phases);
  [[nodiscard]] double hidden_ms(const Wait& wait) const;
  [[nodiscard]] Known known(const Wait& wait) const;
  [[nodiscard]] Split with_known_parts(std::span<const Wait> waits) const;
  [[nodiscard]] stats::Moments rests(std::span<const Wait> waits, bool Wait::* kind,
                                     double up_to_ms = HUGE_VAL) const;
  void add_excess(Split& split, std::span<const Wait> some, std::span<const Wait> all,
                  double usual_rest_ms) const;

  bool stream_;
  Operation operation_;
  double tpot_ms_ = 0;
  double round_trip_ms_ = 0;
  bool from_listing_ = false;
  std::optional<stats::LengthCurve> curve_;
  bool curve_is_loaded_ = false, chunk_in_doubt_ = false;
  std::optional<double> reported_over_curve_;  // the server's prefill, over the curve's
  stats::Moments baseline_;                    // of rest_ms
  std::vector<double> baseline_sorted_;
};

// Spans, and a gateway's tasks, do not record every part. Those are unknown, and not 0.
void drop_unrecorded_parts(Split& split, const Phase& phase);

// Those at or above a percentile of the wait, and at least one.
std::vector<Wait> slowest_of(std::span<const Wait> waits, double percent);

}  // namespace tokenpace::explain
