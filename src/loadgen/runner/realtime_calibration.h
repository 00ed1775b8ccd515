#pragma once
// Has one turn with a realtime target before any load.

#include <optional>

#include "loadgen/runner/prober.h"

namespace tokenpace::loadgen {

// Returns a failure that every turn would meet. Throws Error where the server never ends the turn.
std::optional<Record> calibrate_realtime(const BenchmarkSpec& spec, Prober& prober,
                                         bool cost_limited);

}  // namespace tokenpace::loadgen
