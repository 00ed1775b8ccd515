#pragma once
// What the stall probes showed while a load was paused. A probe is quicker than the load's own
// requests, so it is measured against other probes, and against the load's margin to the budget.
#include <cstdint>

#include "model/budget.h"
#include "results/summary/observations.h"

namespace tokenpace::results {

struct ProbeFindings {
  enum class State : std::uint8_t {
    watching,
    clear,     // they show no stall while the load was paused
    stalling,  // they cannot, so the load itself must run for the whole period
  };

  State state = State::watching;
  std::int64_t stalls = 0;  // that held two probes or more
  double longest_ms = 0;
};

// The shortest stall that would make a slow one of the load's requests miss the budget.
Duration slack_of(const Budget& budget, const Observations& observations);

ProbeFindings read_probes(const Budget& budget, const Observations& observations, Duration period);

}  // namespace tokenpace::results
