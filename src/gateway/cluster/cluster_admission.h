#pragma once

#include <memory>

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway {

using NextPhase = std::unique_ptr<net::Session> (*)(Worker&, std::unique_ptr<RequestContext>,
                                                    net::Responder&);

// Admits a request under its key's limits, which replicas share. In a burst it may first have to
// wait for Redis to say what the others have admitted.
std::unique_ptr<net::Session> admit_in_cluster(Worker& worker,
                                               std::unique_ptr<RequestContext> context,
                                               net::Responder& responder, NextPhase next);

}  // namespace tokenpace::gateway
