#pragma once
// Tiny requests that watch a server for stalls while a run's load is paused. They let a pass
// cover a minute without paying for a minute of that load.

#include "loadgen/generator/plan.h"
#include "loadgen/runner/requests.h"
#include "results/summary/observations.h"

namespace tokenpace::loadgen {

LoadPlan stall_probe_plan(const BenchmarkSpec& spec, const llm::CallSettings& call,
                          const results::Observations& observations);

// Keeps a probe's record out of the figures.
void mark_as_probe(Record& record);

}  // namespace tokenpace::loadgen
