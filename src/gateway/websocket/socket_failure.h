#pragma once

// Classifies how a target's WebSocket failed before the target had answered anything.

#include <optional>
#include <string_view>

#include "gateway/websocket/handshake.h"
#include "llm/client/reply_reader.h"
#include "net/websocket.h"

namespace tokenpace::gateway {

struct SocketFailure {
  Record record;
  routing::Report report;
  std::optional<Duration> retry_after;
  bool cost_nothing = false;    // so that another try adds no load
  bool is_the_clients = false;  // any target would refuse it

  [[nodiscard]] Problem problem() const;
  [[nodiscard]] std::string outcome() const;  // "HTTP 500", "timeout"
};

struct SocketAttempt {
  const RequestContext& context;
  const Upstream& upstream;
  const TargetHandshake& handshake;
};

SocketFailure failure_of(const SocketAttempt& attempt, const net::WebSocket::Closed& closed);
SocketFailure failure_of(const SocketAttempt& attempt, int status, std::string_view error_event);
SocketFailure failure_of(const SocketAttempt& attempt, const llm::Cut& cut);

llm::Cut cut_by(const net::WebSocket::Closed& closed);  // without any of the target's own words

}  // namespace tokenpace::gateway
