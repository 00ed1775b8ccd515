#pragma once

// Chooses among the targets that could take a request, and explores the less known ones.

#include <cstdint>
#include <optional>
#include <span>
#include <tuple>

#include "base/random.h"

namespace tokenpace::routing {

// A target that could take a request now.
struct Option {
  std::size_t index = 0;
  double quality = 0;
  bool known = false;      // enough of its requests have been seen
  bool likely = false;     // to meet every clause
  bool promising = false;  // its last few requests would have met them
  double wait_ms = 0, idle_wait_ms = 0;
  std::int64_t in_flight = 0;
  bool quiet = false;      // nothing there is waiting for a token
  bool neglected = false;  // it has had no request for a while
  bool wants_probe = false;
  bool may_be_full = false;  // it has not lately answered promptly with so many in flight
  std::optional<std::uint64_t> model;

  // For a prompt with a prefix to follow.
  std::uint64_t draw = 0;  // a hash of the target and the prompt's start; 0 without one
  double tokens = 0, held_tokens = 0;
  std::uint32_t uses = 0;
  double cold_wait_ms = 0;  // if none of it were cached
  double load = 0;
  std::int64_t awaiting = 0;
};

// The higher the better. A target that is known to miss comes after one that has never been tried.
std::tuple<int, double> rank_of(const Option& option);
constexpr bool ties(double wait_ms, double soonest_ms) { return wait_ms <= (soonest_ms * 1.2) + 1; }

// Of those likely to meet the budget, the highest quality, and among equals the fastest. With none
// likely, the fastest. `options` is not empty.
const Option& best_of(std::span<const Option> options, Random& random);

// The same, except that some requests explore the other targets. `exploration` is the share that
// may go to one that is known to be slower.
const Option& choose(std::span<const Option> options, double exploration, Random& random);

}  // namespace tokenpace::routing
