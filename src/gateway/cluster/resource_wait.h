#pragma once

#include <memory>

#include "gateway/proxy/worker.h"

// A follow-up can reach one replica before the news that another has made the id in it.
namespace tokenpace::gateway {

using RequestHandler = std::unique_ptr<net::Session> (*)(Worker&, net::ReceivedRequest&, const Key*,
                                                         net::Responder&);

// Calls `next` at once, or where the request names an unknown id, when that is known or Redis has
// had time to tell of it. Without Redis, a key that would get a 404 for it gets a 503.
std::unique_ptr<net::Session> once_ids_are_known(Worker& worker, net::ReceivedRequest& request,
                                                 const Key* key, net::Responder& responder,
                                                 RequestHandler next);

}  // namespace tokenpace::gateway
