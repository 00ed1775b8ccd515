#pragma once
// A gateway's run as its clients saw it, whichever target answered them.
#include <vector>

#include "commands/common/stored_runs.h"
#include "commands/compare/comparison.h"

namespace tokenpace::compare {

// One for each route and kind of call, less the gateway's own. Throws Error.
std::vector<ComparedSide> traffic_by_route(const StoredRun& stored, const SideFilter& filter);
// Those with any call that the filter accepts.
ComparedSide tasks_of(const StoredRun& stored, const SideFilter& filter);

}  // namespace tokenpace::compare
