#pragma once

// The first stop for each request: it is authenticated, then sent to the gateway's own pages or to
// a target.

#include <functional>
#include <string>

#include "gateway/cluster/replica.h"
#include "gateway/proxy/worker.h"
#include "gateway/techniques/batch/api_server.h"
#include "gateway/websocket/websocket.h"
#include "results/export/live_pages.h"
#include "traces/receiver/receiver.h"

namespace tokenpace::gateway {

// The parts of the gateway that have threads of their own.
struct Services {
  using Answer = std::function<void(std::string)>;

  std::function<void(results::LivePages::Question, results::LivePages::Answer)> page;
  std::function<void(telemetry::TenantId viewer, Answer)> metrics;
  std::function<traces::Receiver&()> receiver;
  batch::BatchApi* batches = nullptr;  // null until a route takes batches
  Replica* replica = nullptr;          // under --cluster
  SocketLimits sockets;
};

net::Server::Service service_of(Worker& worker, const Services& services);

}  // namespace tokenpace::gateway
