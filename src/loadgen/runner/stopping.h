#pragma once
// Stop rules: when a measurement has enough requests, and its default limits.

#include <cstdint>
#include <optional>

#include "loadgen/generator/schedule.h"
#include "model/budget.h"
#include "model/run.h"
#include "results/summary/observations.h"

namespace tokenpace::loadgen {

// Where the user gave no length, a pass covers at least this much time.
constexpr Duration shortest_pass = 1min;

// Chooses the stop rule from the limits that the user gave, and adds the caps that go with it.
void choose_stop_rule(Conditions& conditions, const std::optional<Budget>& budget);

// Long enough that a request which could still meet the budget is never cut.
Duration default_timeout(const std::optional<Budget>& budget);

// On a schedule, the time between two tasks that spreads a sound server's pass over its period.
Duration schedule_interval(const Conditions& conditions, const Budget& budget);

ScheduleRule probe_schedule(const Conditions& conditions, const Budget& budget,
                            const results::Observations& observations, std::uint64_t seed);
constexpr Duration longest_probing = 10min;

struct StopDecision {
  std::optional<StopReason> stop;                 // why to stop sending now
  bool pause = false;                             // the load, so that probes can watch for stalls
  std::optional<std::int64_t> requests_expected;  // in all
};

// Should a measurement end before its limits? `elapsed` runs from its first measured request, and
// `preparation` is what calibration and warm-up took before that.
StopDecision decide_stop(const Conditions& conditions, const std::optional<Budget>& budget,
                         const results::Observations& observations, Duration elapsed,
                         Duration preparation = {});

// Have the stall probes shown whether the server stalls?
bool probes_are_decided(const Conditions& conditions, const Budget& budget,
                        const results::Observations& observations);

}  // namespace tokenpace::loadgen
