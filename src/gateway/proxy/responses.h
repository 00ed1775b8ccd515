#pragma once

// The responses that the gateway makes itself: its errors and its pages.

#include <optional>
#include <string>

#include "gateway/proxy/access.h"
#include "net/server.h"

namespace tokenpace::gateway {

net::Response response_for(Api api, const Problem& problem,
                           std::optional<Duration> retry_after = std::nullopt);
net::Response own_page(std::string type, std::string body);
void send(net::Responder& responder, const net::Response& response);

}  // namespace tokenpace::gateway
