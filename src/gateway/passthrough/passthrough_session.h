#pragma once

// Forwards a request that the gateway does not route, such as for a file, to one target under its
// key's limits.

#include <memory>

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway {

std::unique_ptr<net::Session> pass_through(Worker& worker, net::ReceivedRequest&& request,
                                           Api client, const Key* key, net::Responder& responder);

}  // namespace tokenpace::gateway
