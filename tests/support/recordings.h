#pragma once
// What `plan` would read of a BatchingServer.
#include "commands/plan/recording.h"
#include "support/batching_server.h"

namespace tokenpace::engines {

inline plan::Traffic traffic_on(const EngineSettings& engine, std::int64_t replicas,
                                const Load& load, std::uint64_t seed) {
  Conditions conditions{.target = "engine", .concurrency = load.users};
  if (load.users == 0) conditions.rate = load.per_second;
  return plan::traffic_of(conditions, BatchingServer(engine, replicas, seed).serve(load));
}

// With a probe that doubles its users up to `most_users`, if that is above 0.
inline plan::Recording recording_of(const EngineSettings& engine, std::int64_t replicas,
                                    const Load& load, std::int64_t most_users,
                                    std::uint64_t seed = 1) {
  plan::Recording made{{traffic_on(engine, replicas, load, seed)}, load.requests};
  for (std::int64_t users = 1; users <= most_users; users *= 2) {
    Load step = load;
    step.users = users;
    step.requests = std::max<std::int64_t>(3 * users, 12);
    step.from += 24h * (1 + users);
    made.loads.push_back(traffic_on(engine, 1, step, seed + static_cast<std::uint64_t>(users)));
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
