#pragma once

#include <vector>

#include "commands/explain/explanation.h"

namespace tokenpace::explain {

// The settings of a gateway's route that act on this advice.
std::vector<RouteLine> route_lines_for(const Advice& advice, const Explanation& found);

}  // namespace tokenpace::explain
