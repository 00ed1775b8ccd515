#pragma once

// Answers from the route's cache or from an identical request's reply, or else forwards the
// request.

#include <memory>

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway::cache {

std::unique_ptr<net::Session> look_up(Worker& worker, std::unique_ptr<RequestContext> context,
                                      net::Responder& responder);

}  // namespace tokenpace::gateway::cache
