#pragma once

#include <span>

#include "gateway/prompt/prompt_view.h"
#include "gateway/techniques/complexity/router.h"

namespace tokenpace::gateway::complexity {

// From 0 to 1: by the router, or by rules where that is null, which give one or the other. Tools
// and media are beyond both, and give 1. A conversation is as hard as its hardest turn, so once it
// has gone to the strong model it stays there.
double hardness_of(std::span<const prompt::Block> blocks, const Router* router);

}  // namespace tokenpace::gateway::complexity
