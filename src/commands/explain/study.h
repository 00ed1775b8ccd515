#pragma once
// The experiment behind `explain`. docs/reference/explain.md describes its phases.
#include <optional>
#include <vector>

#include "commands/common/live_run.h"
#include "commands/explain/waits.h"
#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::explain {

struct WaitStudy {
  loadgen::BenchmarkSpec user;  // their prompts and load
  bool load_given = false;
  std::optional<loadgen::BenchmarkSpec> direct;  // the same, past a proxy
  Duration time = 45s;                           // to aim for in all
};

// Every phase that may be run, at its largest, for an estimate of the spend.
std::vector<loadgen::BenchmarkSpec> most_of(const WaitStudy& study);

// A prompt that is sent again would be explained as the cache hit that the experiment made it.
bool would_repeat_prompts(const WaitStudy& study);

// `log` must be given the records of `live`.
void run_study(const WaitStudy& study, LiveRun& live, const WaitLog& log);

}  // namespace tokenpace::explain
