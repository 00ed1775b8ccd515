#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "gateway/proxy/worker.h"
#include "gateway/techniques/batch/batch_store.h"
#include "gateway/telemetry/bounded_queue.h"

namespace tokenpace::gateway::batch {

// By its path and body alone: no header can take a call past the lane.
bool is_batch_business(const net::ReceivedRequest& request);

// Answers the files and batches calls, with a thread of its own to wait for the disk.
class BatchOffice {
 public:
  struct Task {
    std::string owner;
    std::function<void(Shelf&)> run;
  };

  explicit BatchOffice(const std::string& path);  // Throws Error.
  ~BatchOffice();
  BatchOffice(const BatchOffice&) = delete;
  BatchOffice& operator=(const BatchOffice&) = delete;

  std::unique_ptr<net::Session> serve(Worker& worker, net::ReceivedRequest&& request,
                                      const Key* key, net::Responder& responder);

 private:
  void run();

  Shelf shelf_;
  telemetry::Mailbox<Task> tasks_{std::numeric_limits<std::int64_t>::max()};
  std::thread thread_;
};

}  // namespace tokenpace::gateway::batch
