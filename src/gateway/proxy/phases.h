#pragma once

#include <memory>

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"

// A call of a model goes: admit, look up, shape, route, relay, record. A technique that is off
// costs it one test.
namespace tokenpace::gateway {

std::unique_ptr<net::Session> serve_call(Worker& worker, net::ReceivedRequest&& request,
                                         const Key* key, net::Responder& responder);

// Edits the prompt as its route says, and reads from it what routing needs.
void shape(Worker& worker, RequestContext& context);

}  // namespace tokenpace::gateway
