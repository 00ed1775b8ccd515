#pragma once
// Plays traffic through the gateway's own dispatcher to simulated replicas, on a simulated clock.
#include <optional>
#include <span>
#include <vector>

#include "commands/plan/replica.h"
#include "commands/plan/traffic.h"
#include "model/budget.h"

namespace tokenpace::plan {

enum class Change : std::uint8_t { cache, affinity, hedge };
constexpr std::array<std::string_view, 3> names_of(Change /*tag*/) {
  return {"cache", "affinity", "hedge"};
}

struct Scenario {
  double scale = 1;
  std::int64_t replicas = 1;
  std::vector<Change> with;
  bool once = false;  // else short traffic is played in a loop, until its queues have settled
};

// The times of one that failed are infinite. A figure that is not judged is NaN.
struct Outcome {
  double ttft_ms = 0, ttfo_ms = 0, total_ms = 0, tpot_ms = 0;
};

struct Simulated {
  std::vector<Outcome> outcomes;  // in the order that they were sent
  std::optional<double> usd_per_request;
  double cached_share = 0, hit_share = 0, hedged_share = 0;
  bool overloaded = false;  // its queues grew for as long as it ran
};

Simulated simulate(const Traffic& traffic, const ServerModel& model, const Scenario& scenario,
                   const Assumptions& assumptions, std::span<const Clause> clauses);

}  // namespace tokenpace::plan
