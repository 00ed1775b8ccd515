#pragma once
// Learns about each stage of a pipeline, and sends one turn through them all.

#include <optional>

#include "loadgen/runner/prober.h"

namespace tokenpace::loadgen {

// As calibrate(). A failure names its stage. Throws Error.
std::optional<Record> calibrate_pipeline(BenchmarkSpec& spec, Prober& prober, bool cost_limited);

}  // namespace tokenpace::loadgen
