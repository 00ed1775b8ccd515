#pragma once
// The settings of a gateway's route that act on a piece of advice.

#include <vector>

#include "commands/explain/explanation.h"

namespace tokenpace::explain {

// They can be pasted into one route together, so no two set the same key.
std::vector<RouteLine> route_lines_for(const Advice& advice, const Explanation& found);

}  // namespace tokenpace::explain
