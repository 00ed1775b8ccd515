#pragma once
// Turns what --trace names into a workload: a file of calls, or the tasks of a RUN.

#include "commands/common/bench_options.h"
#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::inline commands {

// Sets the workload, its limits and its conditions. Throws Error.
void add_trace(loadgen::BenchmarkSpec& base, const BenchOptions& options);

}  // namespace tokenpace::inline commands
