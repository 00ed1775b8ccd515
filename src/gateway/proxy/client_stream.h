#pragma once

// The form of the reply that a client expects, and how to end one that has broken.

#include "gateway/proxy/request_context.h"

namespace tokenpace::gateway {

inline llm::Framing framing_of(const RequestContext& context) {
  return llm::framing_of(context.dialect, context.stream, context.address.query);
}

// The request's head, as it would be if it asked for no stream.
net::HttpHead head_for_whole_reply(const RequestContext& context);

// For a reply whose status has been sent. What came before must end with a whole event.
void break_off(net::Responder& responder, const RequestContext& context, const Problem& problem);

}  // namespace tokenpace::gateway
