#pragma once

// Delays a request that names an id which another replica has made and this one has yet to hear of.

#include <memory>

#include "gateway/cluster/replica.h"
#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway {

using RequestHandler = std::unique_ptr<net::Session> (*)(Worker&, net::ReceivedRequest&, Endpoint,
                                                         const Key*, net::Responder&);

// Calls `next` at once if every id is known. Otherwise it waits until the id is known or Redis has
// had time to deliver it. While Redis is down, the 404 for an unknown id becomes a 503.
std::unique_ptr<net::Session> once_ids_are_known(Worker& worker, const Replica* replica,
                                                 net::ReceivedRequest& request, Endpoint endpoint,
                                                 const Key* key, net::Responder& responder,
                                                 RequestHandler next);

}  // namespace tokenpace::gateway
