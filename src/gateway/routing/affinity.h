#pragma once

#include <span>

#include "gateway/routing/choice.h"

// Where a prompt's prefix says that it should go. docs/reference/routing.md gives the rules.
namespace tokenpace::routing {

// The one target that holds this conversation, while staying there is worth it; else null.
const Option* home_among(std::span<const Option> options);

// For a prefix that is new, or shared by many: of the soonest targets that are not over their share
// of the load, the one that has most of it, then one that has been at rest, and then the one that
// its hash draws. Where none is, an idle one that is still untried, else null.
const Option* place_among(std::span<const Option> options);

}  // namespace tokenpace::routing
