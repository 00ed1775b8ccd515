#pragma once

// Submits batches to a provider's own batch API, and fetches their results. Each step can be
// repeated after a crash without creating a second batch.

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "base/bounded_queue.h"
#include "gateway/proxy/worker.h"
#include "gateway/techniques/batch/batch_store.h"
#include "gateway/techniques/batch/provider_job.h"

namespace tokenpace::gateway::batch {

using SnapshotSource = std::function<std::shared_ptr<const ConfigSnapshot>()>;

class ProviderBatchPoller {
 public:
  ProviderBatchPoller(const std::string& path, SharedState& shared_state,
                      SnapshotSource snapshots);  // Throws Error.
  ~ProviderBatchPoller();
  ProviderBatchPoller(const ProviderBatchPoller&) = delete;
  ProviderBatchPoller& operator=(const ProviderBatchPoller&) = delete;

 private:
  struct Poll {
    Instant due;
    ProviderProgress progress;
  };

  void run();
  bool advance_some();  // false where none was due
  void advance(const Job& job);

  BatchStore batch_store_;
  SharedState& shared_state_;
  SnapshotSource snapshots_;
  std::map<std::string, Poll> polls_;            // by job
  std::map<std::string, double> unpaid_tokens_;  // by owner
  // Never holds an item: closing it stops the thread.
  BoundedQueue<bool> stop_signal_{1};
  std::thread thread_;
};

}  // namespace tokenpace::gateway::batch
