#pragma once
// Reads stored runs into the groups that --by and --where ask for.
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "commands/common/stored_runs.h"
#include "results/query/slicer.h"

namespace tokenpace::inline commands {

// Gives the local zone's offset from UTC at a time.
std::function<Duration(WallTime)> local_offsets();

// `budget` replaces the results' own. Throws Error.
results::RunSummary slice_runs(const std::vector<StoredRun>& runs,
                               results::RunSummary::Selection selection,
                               const std::optional<std::string>& budget,
                               std::optional<results::Slicer::Listener> listener = std::nullopt);

}  // namespace tokenpace::inline commands
