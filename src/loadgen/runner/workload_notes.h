#pragma once
// Errors and warnings about a workload that a target cannot take as it is.

#include <cstdint>
#include <vector>

#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::loadgen {

// Throws Error where the target's API cannot carry the user's prompts.
void check_workload(const Workload& workload, const Target& target);

// Adds notes on how a result's requests differ from the user's, or from what the user intends.
void add_workload_notes(const BenchmarkSpec& spec, std::int64_t probes_rate_limited,
                        std::vector<Warning>& notes);

}  // namespace tokenpace::loadgen
