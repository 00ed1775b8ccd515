#pragma once

// Sends the requests of open batches when upstreams have spare capacity, and stores their results.

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "base/bounded_queue.h"
#include "gateway/proxy/subrequest.h"
#include "gateway/techniques/batch/batch_store.h"
#include "gateway/techniques/batch/provider_poller.h"

namespace tokenpace::gateway::batch {

// Of the gateways that share a batch store, only one runs batches at a time. It must be stopped
// before its worker.
class BatchRunner {
 public:
  BatchRunner(const std::string& path, Worker& worker, SnapshotSource snapshots);  // Throws Error.
  ~BatchRunner();

  void start();  // once its worker's configuration takes batches
  void begin_drain() { draining_ = true; }
  [[nodiscard]] bool idle() const { return under_way_ == 0; }
  void stop();

 private:
  struct Request {
    Line line;
    int tries = 0, faults = 0;
    Instant not_before;
    bool sent = false;
    std::optional<Result> result;  // that is not stored yet
  };
  // Those of a job's requests that have been read, and are not done.
  struct Window {
    std::map<std::int64_t, Request> requests;
    std::int64_t read_to = 0;
    bool exhausted = false;
    Instant read_again_at;  // where there was no memory for more
    net::Reservation memory;

    [[nodiscard]] std::size_t bytes() const;
    [[nodiscard]] std::int64_t sent() const;
  };
  // An owner of open jobs.
  struct Tenant {
    std::int64_t sent = 0;
    std::uint64_t last_turn = 0;
    Instant not_before;  // for its key's limits
  };
  enum class Outcome : std::uint8_t { sent, nothing_ready, no_room };
  struct Return {
    std::string job;
    std::int64_t place = 0;
    SubrequestReply reply;
  };

  void run();
  bool has_the_lock();
  void take_in(const Return& back);
  bool maintain(const Job& job);  // false where it is to send no more
  void read_on(const Job& job, Window& window);
  void store(const Job& job, Window& window);
  void feed(const std::vector<const Job*>& jobs);
  Outcome send_next(const Job& job);
  bool send(const Job& job, const Line& line);  // false where there is no room

  std::string path_;
  Worker& worker_;
  SnapshotSource snapshots_;
  BatchStore batch_store_;
  int lock_ = -1;
  std::optional<ProviderBatchPoller> provider_poller_;  // once it has the lock
  std::map<std::string, Window> windows_;
  std::map<std::string, Tenant> tenants_;
  std::uint64_t turns_ = 0;
  BoundedQueue<Return> returns_{std::numeric_limits<std::int64_t>::max()};
  std::atomic<bool> draining_ = false;
  std::atomic<std::int64_t> under_way_ = 0;  // sent, and not yet stored
  std::thread thread_;
};

}  // namespace tokenpace::gateway::batch
