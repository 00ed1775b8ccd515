#pragma once
// The settings of a gateway's route that act on a piece of advice.

#include <span>
#include <vector>

#include "commands/explain/explanation.h"

namespace tokenpace::explain {

std::vector<RouteLine> route_lines_for(const Advice& advice, const Explanation& found);

// Drops lines until all that are left can be pasted into one route. Of two for one key, it keeps
// the one that does the other's work too, or else the first.
void set_each_key_once(std::span<Advice> all);

}  // namespace tokenpace::explain
