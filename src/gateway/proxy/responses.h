#pragma once

// The responses that the gateway makes itself: its errors and its pages.

#include <optional>
#include <string>

#include "gateway/proxy/access.h"
#include "net/server.h"
#include "results/export/live_pages.h"

namespace tokenpace::gateway {

net::Response response_for(Api api, const Problem& problem,
                           std::optional<Duration> retry_after = std::nullopt);
net::Response own_page(std::string type, std::string body);
net::Response response_of(results::LivePages::Reply reply);
net::Response ask_browser_for_a_key(const net::HttpHead& head);
void send(net::Responder& responder, const net::Response& response);

}  // namespace tokenpace::gateway
