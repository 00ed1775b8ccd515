#pragma once
// Fits a command's flags to the kind of call that each target takes.

#include "commands/common/bench_options.h"
#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::inline commands {

// Gives the spec its kind's defaults. Throws Error for a flag or a budget's clause that the kind
// would ignore, and for an input that it needs and lacks. It leaves a pipeline's spec as it is.
void fit_to_kind(loadgen::BenchmarkSpec& spec, const BenchOptions& options);

// For a target that listens: without --audio, a simulated one gets a made-up sound. Throws Error.
void require_audio(loadgen::BenchmarkSpec& spec);

}  // namespace tokenpace::inline commands
