#pragma once

// Prefix affinity: prefers the target that has a prompt cached. docs/design/routing.md gives the
// method.

#include <span>

#include "gateway/routing/choice.h"

namespace tokenpace::routing {

// The one target that holds this conversation, while staying there is worth it; else null.
const Option* home_among(std::span<const Option> options);

// For a prefix that is new, or shared by many. Among the fastest targets that are not over their
// share of the load, it prefers the one that has most of the prefix, then one that has been idle,
// and then chooses by hash. Where there is none, an idle target that is still untried, else null.
const Option* place_among(std::span<const Option> options);

}  // namespace tokenpace::routing
