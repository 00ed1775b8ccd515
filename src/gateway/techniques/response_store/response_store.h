#pragma once

// Keeps the conversations of Responses clients whose targets keep none, so that a request can name
// an earlier response or item.

#include <optional>

#include "config/gateway_settings.h"
#include "gateway/proxy/request_context.h"

namespace tokenpace::gateway::response_store {

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table);

// Replaces each id of a translated response or item with what it stands for.
std::optional<Problem> expand_references(RequestContext& context);

}  // namespace tokenpace::gateway::response_store
