#pragma once

// Runs a model call through its phases: read, admit, cache lookup, request hooks, cascade, proxy.

#include <memory>

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway {

std::unique_ptr<net::Session> serve_call(Worker& worker, net::ReceivedRequest&& request,
                                         Endpoint endpoint, const Key* key,
                                         net::Responder& responder);

}  // namespace tokenpace::gateway
