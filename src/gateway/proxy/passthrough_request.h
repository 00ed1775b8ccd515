#pragma once

#include <functional>
#include <optional>

#include "gateway/ownership/path_policy.h"
#include "gateway/proxy/request_context.h"

// Reads a request that is passed through: may its key make it, and which target gets it?
namespace tokenpace::gateway {

// The target is then the only bit in its demand's mask.
std::optional<Problem> read_passthrough(RequestContext& context, const ResourceTable& resources,
                                        const std::function<bool(const Upstream&)>& is_healthy);

// Or may do, so that it counts against the target's limits as well as its key's.
bool runs_a_model(const RequestContext& context, const PathPolicy& policy);

}  // namespace tokenpace::gateway
