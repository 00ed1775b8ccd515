#pragma once
// What must happen before a result's first request, in a benchmark or a watch.

#include <optional>

#include "llm/client/call.h"
#include "loadgen/generator/plan.h"
#include "loadgen/runner/prober.h"
#include "loadgen/runner/requests.h"
#include "results/summary/slowest.h"

namespace tokenpace::loadgen {

// Also notes the timeout in the spec's conditions.
llm::CallSettings call_settings_for(BenchmarkSpec& spec);

// Calibrates and primes, and settles `info`. Unless that was stopped or failed, `requests` is then
// ready. Returns why there is no point in measuring, if so. Throws Error.
std::optional<Record> prepare(BenchmarkSpec& spec, Prober& prober, bool cost_limited,
                              ResultInfo& info, std::optional<RequestMaker>& requests);

// This process's part of the load. `requests` must outlive it.
LoadPlan load_plan(const BenchmarkSpec& spec, const llm::CallSettings& call,
                   RequestMaker& requests);

// Drops a record's marks, and keeps them as text where it is among the slowest.
void keep_timeline(Record& record, const results::Slowest& slowest);

// Labels a record with its result.
void assign(Record& record, const ResultInfo& info);

}  // namespace tokenpace::loadgen
