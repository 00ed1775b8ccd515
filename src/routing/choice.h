#pragma once

#include <cstdint>
#include <span>

#include "core/random.h"

namespace tokenpace::routing {

// A target that could take a request now.
struct Option {
  std::size_t index = 0;
  double quality = 0;
  bool known = false;      // enough of its requests have been seen
  bool likely = false;     // to meet every clause
  bool promising = false;  // its last few would have
  double wait_ms = 0;
  std::int64_t in_flight = 0;
  bool quiet = false;      // nothing there is waiting for a token
  bool neglected = false;  // it has had no request for a while
  bool wants_probe = false;
};

// Of the likely ones the best, and among equals the soonest; with none likely, the soonest.
// `options` is not empty.
const Option& best_of(std::span<const Option> options, Random& random);

// The same, but for the requests that are spent on finding out about the others: `curiosity` is
// the share that may go to one that is known to be slower.
const Option& choose(std::span<const Option> options, double curiosity, Random& random);

}  // namespace tokenpace::routing
