#pragma once

// The first stop for each request: it is authenticated, then sent to the gateway's own pages or to
// a target.

#include <optional>

#include "gateway/proxy/access.h"
#include "net/server.h"

namespace tokenpace::gateway {

class Worker;

net::Server::Service service_of(Worker& worker);

net::Response response_for(Api api, const Problem& problem,
                           std::optional<Duration> retry_after = std::nullopt);

net::Response own_page(std::string type, std::string body);
void send(net::Responder& responder, const net::Response& response);

}  // namespace tokenpace::gateway
