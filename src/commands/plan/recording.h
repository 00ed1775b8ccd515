#pragma once
// Finds in stored runs the traffic to plan for, and the other loads that its target was measured
// at.
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "commands/common/stored_runs.h"
#include "commands/plan/traffic.h"

namespace tokenpace::plan {

constexpr std::size_t most_played = 10'000;  // of a longer recording, its busiest stretch

struct Recording {
  std::vector<Traffic> loads;  // the first is the traffic; never empty
  std::int64_t requests = 0;   // in all of that, played or not
  std::vector<Warning> warnings;
};

// `flag` is the one that named the runs. Throws Error.
Recording read_recording(std::span<const StoredRun> runs, std::string_view flag,
                         const std::optional<std::string>& route);

}  // namespace tokenpace::plan
