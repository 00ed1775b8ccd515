#pragma once

// Admits a request under its key's limits, which the replicas share.

#include <memory>

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway {

using NextPhase = std::unique_ptr<net::Session> (*)(Worker&, std::unique_ptr<RequestContext>,
                                                    net::Responder&);

// In a burst, it may first have to wait for Redis to say what the other replicas have admitted.
std::unique_ptr<net::Session> admit_in_cluster(Worker& worker,
                                               std::unique_ptr<RequestContext> context,
                                               net::Responder& responder, NextPhase next);

}  // namespace tokenpace::gateway
