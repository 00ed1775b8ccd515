#pragma once
// The experiment behind --probe: requests alone, and then ever more at once until the server
// queues.
#include <vector>

#include "commands/common/live_run.h"
#include "commands/plan/traffic.h"

namespace tokenpace::plan {

// Every step that may be run, with lengths like those of `traffic`.
std::vector<loadgen::BenchmarkSpec> probe_steps(const loadgen::BenchmarkSpec& base,
                                                const Traffic& traffic);

// Returns the steps that it ran. It starts none that would end long after `time`.
std::vector<Traffic> run_probe(std::span<const loadgen::BenchmarkSpec> steps, LiveRun& live,
                               Duration time);

}  // namespace tokenpace::plan
