#pragma once

// Relays a voice session: OpenAI's Realtime API, or Gemini Live. Since the target begins turns by
// itself, the session holds one slot for as long as it lasts, and each turn is charged as it comes.

#include "gateway/websocket/relay.h"

namespace tokenpace::gateway {

std::unique_ptr<Relay> voice_relay(Relay::Client client);

}  // namespace tokenpace::gateway
