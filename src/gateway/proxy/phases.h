#pragma once

// Runs a model call through its phases: admit, cache lookup, edit the prompt, route, proxy, record.
// A technique that is off costs one branch.

#include <memory>

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway {

std::unique_ptr<net::Session> serve_call(Worker& worker, net::ReceivedRequest&& request,
                                         const Key* key, net::Responder& responder);

// Edits the prompt as its route says, and reads from it what routing needs.
void shape(Worker& worker, RequestContext& context);

}  // namespace tokenpace::gateway
