#pragma once

// Copies a sampled call and its answer, asks the reference once the client has it, and compares
// them.

#include <functional>
#include <memory>

#include "gateway/proxy/request_outcome.h"

namespace tokenpace::gateway::verify {

using CarryOut = std::unique_ptr<net::Session> (*)(Worker&, std::unique_ptr<RequestContext>,
                                                   net::Responder&);

// Calls `carry_out`, and listens to the reply if the call is drawn for a check.
std::unique_ptr<net::Session> with_sampling(Worker& worker, std::unique_ptr<RequestContext> context,
                                            net::Responder& responder, CarryOut carry_out);

void check_if_sampled(const RequestOutcome& outcome, const Record& record);

}  // namespace tokenpace::gateway::verify
