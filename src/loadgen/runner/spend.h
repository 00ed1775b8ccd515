#pragma once
// Estimates what a run will cost, before anything is sent.

#include <span>
#include <vector>

#include "loadgen/runner/benchmark_spec.h"
#include "results/summary/estimate.h"

namespace tokenpace::loadgen {

// One for each target. Every reply is taken to fill its cap, and no prompt to be cached.
std::vector<results::Estimate> estimate_spend(std::span<const BenchmarkSpec> specs, bool searching);

// Would the hosted ones together pass $1 or a million tokens, or could they?
bool needs_consent(std::span<const results::Estimate> estimates);

}  // namespace tokenpace::loadgen
