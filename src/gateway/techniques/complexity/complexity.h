#pragma once

// Scores how hard a request is, to choose between a fast and a strong model.

#include <span>

#include "gateway/prompt/prompt_view.h"
#include "gateway/proxy/request_context.h"
#include "gateway/techniques/complexity/router.h"

namespace tokenpace::gateway::complexity {

// From 0 to 1. Where `router` is null, rules give either 0 or 1. Tools and media always give 1. A
// conversation is as hard as its hardest turn, so once it has gone to the strong model it stays
// there.
double hardness_of(std::span<const prompt::Block> blocks, const Router* router);

bool found_simple(const RequestContext& context);  // once its hooks have run

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table);

}  // namespace tokenpace::gateway::complexity
