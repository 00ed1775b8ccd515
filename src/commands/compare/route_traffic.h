#pragma once
// A gateway's run as its clients saw it, whichever target answered them.
#include <vector>

#include "cli/stored_runs.h"
#include "commands/compare/comparison.h"

namespace tokenpace::cli {

// One for each route and kind of call, less the gateway's own. Throws Error.
std::vector<compare::ComparedSide> traffic_by_route(const StoredRun& stored,
                                                    const results::TaskTimes& times);

}  // namespace tokenpace::cli
