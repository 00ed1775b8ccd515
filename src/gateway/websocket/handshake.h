#pragma once

// The opening handshakes of a relayed WebSocket: the client's, and the one that a target is sent.

#include <optional>
#include <string>
#include <vector>

#include "gateway/proxy/outbound.h"
#include "net/http_parser.h"

namespace tokenpace::gateway {

// Nothing where the gateway relays no socket at that path.
std::optional<Api> socket_api_of(const net::HttpHead& head);
Api format_of_errors(Api socket);

// A browser can set no header, so it puts its key and account in subprotocols or in the query. This
// moves them into headers, where every rule for credentials applies to them.
void move_credentials_to_headers(net::HttpHead& head);
// A browser fails the connection unless one of the subprotocols that it offered is chosen.
Headers chosen_subprotocol(const net::HttpHead& head);

// Decoded, and empty where there is none.
std::string query_parameter(const net::HttpHead& head, std::string_view name);

struct TargetHandshake {
  std::string path;
  Headers headers;
  Outbound credentials;              // only those of its fields
  std::vector<std::string> secrets;  // that the target must not be able to repeat to the client
};

TargetHandshake handshake_for(Api socket, const RequestContext& context, const Upstream& upstream);

}  // namespace tokenpace::gateway
