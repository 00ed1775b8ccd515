#pragma once
// What `plan` would read of a BatchingServer.
#include "commands/plan/probe.h"
#include "commands/plan/recording.h"
#include "support/batching_server.h"

namespace tokenpace::engines {

inline plan::Traffic traffic_on(const EngineSettings& engine, std::int64_t replicas,
                                const Load& load, std::uint64_t seed) {
  Conditions conditions{.target = "engine", .concurrency = load.users};
  if (load.users == 0) conditions.rate = load.per_second;
  return plan::traffic_of(conditions, BatchingServer(engine, replicas, seed).serve(load));
}

// With the steps of a probe, up to `most_users`.
inline plan::Recording recording_of(const EngineSettings& engine, std::int64_t replicas,
                                    const Load& load, std::int64_t most_users,
                                    std::uint64_t seed = 1) {
  plan::Recording made{{traffic_on(engine, replicas, load, seed)}, load.requests};
  WallTime from = load.from + 24h;
  for (const loadgen::BenchmarkSpec& step : plan::probe_steps({}, made.loads.front())) {
    if (step.conditions.concurrency > most_users) continue;
    from += 24h;
    const loadgen::Lengths &input = step.workload.input, &output = step.workload.output;
    made.loads.push_back(traffic_on(engine, 1,
                                    {.requests = step.conditions.max_requests.value_or(0),
                                     .users = step.conditions.concurrency.value_or(1),
                                     .input = input.centre,
                                     .output = output.centre,
                                     .input_within = input.spread,
                                     .output_within = output.spread,
                                     .from = from},
                                    ++seed));
  }
  return made;
}

inline double percentile_among(const std::vector<Record>& records,
                               std::optional<double> Record::* figure, double percent) {
  std::vector<double> values =
      results::values_of(records, [&](const Record& each) { return (each.*figure).value_or(NAN); });
  return stats::select_percentile(values, percent);
}

}  // namespace tokenpace::engines
