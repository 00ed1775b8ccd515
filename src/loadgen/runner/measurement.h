#pragma once
#include <vector>

#include "loadgen/runner/benchmark_runner.h"

namespace tokenpace {

// Measures results that are to be compared, so that drift favours none: closed loops take turns,
// and open loops, whose queues must not be let drain, run side by side. Throws Error.
std::vector<ResultSummary> measure(std::vector<Measurement> measurements, Session& session);

}  // namespace tokenpace
