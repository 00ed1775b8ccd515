#pragma once

// Serves the Files and Batches APIs, with a thread of its own to wait for the disk.

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "base/bounded_queue.h"
#include "gateway/proxy/worker.h"
#include "gateway/techniques/batch/batch_store.h"

namespace tokenpace::gateway::batch {

// Decided by path and body alone, so that no header can take a call past the gateway's batch API.
bool is_batch_api_call(const net::ReceivedRequest& request);

class BatchApi {
 public:
  struct Task {
    std::string owner;
    std::function<void(BatchStore&)> run;
  };

  explicit BatchApi(const std::string& path);  // Throws Error.
  ~BatchApi();

  std::unique_ptr<net::Session> serve(Worker& worker, net::ReceivedRequest&& request,
                                      const Key* key, net::Responder& responder);

 private:
  void run();

  BatchStore batch_store_;
  BoundedQueue<Task> tasks_{std::numeric_limits<std::int64_t>::max()};
  std::thread thread_;
};

}  // namespace tokenpace::gateway::batch
