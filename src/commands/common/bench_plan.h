#pragma once
// Expands the flags of `bench` into the list of measurements.
#include <vector>

#include "commands/common/bench_options.h"
#include "loadgen/distributed/launcher.h"
#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::inline commands {

// Every combination of the swept flags, each on every target: those of one combination stand
// together. The user's files are read through and checked. Throws Error.
std::vector<loadgen::BenchmarkSpec> plan_specs(const BenchOptions& options,
                                               const std::vector<OpenTarget>& targets,
                                               const std::optional<distributed::Rank>& rank = {});

}  // namespace tokenpace::inline commands
