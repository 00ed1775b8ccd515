#pragma once

// One thread of the gateway, with its event loop and its clients' connections.

#include <memory>
#include <thread>

#include "gateway/proxy/worker.h"
#include "gateway/server/request_router.h"

namespace tokenpace::gateway {

struct WorkerThread {
  WorkerThread(SharedState& shared_state, const Services& services, net::ServerSettings settings)
      : worker(shared_state, loop, pooled_transport),
        server(loop, std::move(settings), service_of(worker, services)) {}
  ~WorkerThread() { stop(); }

  void follow(const std::shared_ptr<const ConfigSnapshot>& snapshot);  // on its own thread
  void start();
  void stop();  // waits for the thread

  net::Loop loop;
  Worker worker;
  net::Server server;

 private:
  std::thread thread_;
};

}  // namespace tokenpace::gateway
