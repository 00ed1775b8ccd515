#pragma once
// Finds the stages that a task's wait really went to.

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "model/stage.h"

namespace tokenpace::results {

// A stage may seem to start this long before the one that it waited for has handed off.
constexpr double clock_tolerance_ms = 1;

struct PathSegment {
  std::optional<std::size_t> stage;  // its place; absent for time in no stage
  double start_ms = 0, ms = 0;

  bool operator==(const PathSegment&) const = default;
};

// The segments are in order and add up to `wait_ms`. From the end of the wait it goes back to the
// stage that handed off last, and from that one's start to the next, so that of stages side by side
// only the slowest counts. Inside a stage it does the same with that stage's parts.
std::vector<PathSegment> critical_path(std::span<const Stage> stages, double wait_ms);

// What the user of a turn or a task waited for, and its stages explain.
std::optional<double> staged_wait_ms(const Record& record);

}  // namespace tokenpace::results
