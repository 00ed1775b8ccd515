#pragma once

// Reads a request that is passed through: may its key make it, and which target gets it?

#include <functional>
#include <optional>

#include "gateway/ownership/path_policy.h"
#include "gateway/proxy/request_context.h"

namespace tokenpace::gateway {

// On success, the chosen target is the only bit in the RouteRequest's mask.
std::optional<Problem> read_passthrough(RequestContext& context, const ResourceTable& resources,
                                        const std::function<bool(const Upstream&)>& is_healthy);

// True also if it might. Such a request counts against the target's limits as well as its key's.
bool runs_a_model(const RequestContext& context, const PathPolicy& policy);

}  // namespace tokenpace::gateway
