#pragma once
// Divides a load between ranks.

#include <cstdint>

#include "loadgen/generator/request_limiter.h"

namespace tokenpace::loadgen {

// One process's part of a load. Tasks go round-robin to `slots`, and slots to ranks. A closed
// loop has a slot for each virtual user, and an open loop one for each rank.
struct Share {
  std::int64_t rank = 0, ranks = 1, slots = 1;

  [[nodiscard]] bool owns(std::int64_t task) const { return task % slots % ranks == rank; }
  [[nodiscard]] std::int64_t part_of(std::int64_t things) const {
    return (things - rank + ranks - 1) / ranks;
  }
  [[nodiscard]] double fraction() const {
    return static_cast<double>(part_of(slots)) / static_cast<double>(slots);
  }

  [[nodiscard]] std::int64_t of(std::int64_t tasks) const;  // how many of the first `tasks` it owns
  // Its position among all ranks' tasks, once it has begun `own` of its own.
  [[nodiscard]] std::int64_t reach(std::int64_t own) const;
  // Where each task has `steps` requests, so that only the very last is cut short.
  [[nodiscard]] SendLimits of(const SendLimits& whole, std::int64_t steps) const;
};

}  // namespace tokenpace::loadgen
