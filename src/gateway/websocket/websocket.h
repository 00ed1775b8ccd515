#pragma once

// Relays the WebSockets of OpenAI's Realtime and Responses APIs, and of Gemini Live.
// docs/reference/sockets.md gives the rules.

#include <memory>

#include "gateway/proxy/worker.h"

namespace tokenpace::gateway {

struct SocketLimits {
  std::size_t max_message_bytes = 0;  // of a client's
  Duration client_timeout{};
};

// For an authenticated request that asks for a WebSocket.
std::unique_ptr<net::Session> serve_socket(Worker& worker, net::HttpHead head, const Key* key,
                                           net::Responder& responder, SocketLimits limits);

}  // namespace tokenpace::gateway
