#pragma once
// Runs several results as one comparison.

#include <vector>

#include "loadgen/runner/benchmark_runner.h"

namespace tokenpace::loadgen {

// Measures them so that drift favours none: closed loops take turns, and open loops, whose queues
// must not drain, run side by side. Throws Error.
std::vector<results::ResultSummary> measure(std::vector<BenchmarkSpec> specs, RunContext& context);

}  // namespace tokenpace::loadgen
