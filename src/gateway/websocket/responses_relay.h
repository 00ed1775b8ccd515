#pragma once

// Relays a WebSocket of OpenAI's Responses API. Each response is checked, admitted and recorded as
// it would be over HTTP. The first chooses the target, which holds the connection's state.

#include "gateway/websocket/relay.h"

namespace tokenpace::gateway {

bool may_have_responses_socket(const Upstream& upstream);

std::unique_ptr<Relay> responses_relay(Relay::Client client);

}  // namespace tokenpace::gateway
