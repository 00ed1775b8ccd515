#pragma once

// Remembers which prompt prefixes a target has been sent, to predict what it has cached.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/clock.h"

namespace tokenpace::routing {

// A place in a prompt: a hash of all that comes before it, and about how many tokens that is.
struct PrefixMark {
  std::uint64_t hash = 0;
  double tokens = 0;
};

// For one target. It takes a megabyte, and evicts the oldest.
class PrefixIndex {
 public:
  static constexpr Duration longest_life = 1h;

  struct Match {
    std::size_t marks = 0;
    double tokens = 0;
    std::uint32_t uses = 0;  // of the prompts that got this far
    Duration age{};          // since the last of them
  };

  [[nodiscard]] Match longest(std::span<const PrefixMark> marks, Instant at) const;
  void add(std::span<const PrefixMark> marks, Instant at);
  void take_back(std::span<const PrefixMark> marks);  // undoes one add()

  // How much of a match of that age the target has had in its cache, by its own reports.
  [[nodiscard]] double kept_share(Duration age) const { return 1 - lost_[band_of(age)]; }
  void correct(Duration age, double kept);

 private:
  static constexpr std::size_t slots = 1U << 16U, ways = 4, bands = 7;

  struct Slot {
    std::uint64_t hash = 0;
    std::uint32_t second = 0, uses = 0;
  };

  static std::size_t band_of(Duration age);
  [[nodiscard]] std::size_t place_of(std::uint64_t hash) const;  // its own, or the one to evict

  std::vector<Slot> slots_;
  std::array<double, bands> lost_{};
};

}  // namespace tokenpace::routing
