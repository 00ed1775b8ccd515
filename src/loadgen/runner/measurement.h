#pragma once
#include <vector>

#include "loadgen/runner/benchmark_runner.h"

namespace tokenpace::loadgen {

// Measures results that are to be compared, so that drift favours none: closed loops take turns,
// and open loops, whose queues must not be let drain, run side by side. Throws Error.
std::vector<results::ResultSummary> measure(std::vector<BenchmarkSpec> specs, RunContext& session);

}  // namespace tokenpace::loadgen
