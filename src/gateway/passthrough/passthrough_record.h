#pragma once

// Records a passed-through request that runs a model as part of a task. Without its record, the
// task would seem to have ended sooner than it did.

#include <memory>
#include <optional>

#include "gateway/ownership/path_policy.h"
#include "gateway/proxy/upstream_request.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway {

// For one that runs a model: does it say which task it is part of?
bool names_a_task(const RequestContext& context);

// Reads what its record needs.
std::optional<Problem> prepare_record(RequestContext& context, const PathPolicy& policy);

// `sent` is done, and stays its caller's.
void record_passthrough(Worker& worker, RequestContext& context, const routing::Lease& lease,
                        std::unique_ptr<UpstreamRequest>& sent);

}  // namespace tokenpace::gateway
