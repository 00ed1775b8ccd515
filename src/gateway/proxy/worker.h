#pragma once

// A worker thread with its event loop and connections, and the state that all workers share.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "gateway/ownership/resource_table.h"
#include "gateway/proxy/access.h"
#include "gateway/proxy/config_snapshot.h"
#include "gateway/routing/dispatcher.h"
#include "gateway/techniques/cascade/refinements.h"
#include "gateway/telemetry/status_page.h"
#include "gateway/telemetry/telemetry.h"
#include "net/pool.h"
#include "net/server.h"

namespace tokenpace::gateway {

namespace batch {
class BatchApi;
}

class Replica;
class ResourceStore;
struct RequestContext;

struct SharedState {
  net::HostPolicy host_policy;
  Epoch epoch;
  telemetry::Log& log;
  telemetry::Telemetry& telemetry;
  net::MemoryBudget memory;
  routing::Dispatcher dispatcher{fresh_seed()};
  ResourceTable resources{ResourceTable::default_capacity};
  ResourceStore* resource_store = nullptr;
  cascade::Refinements refinements;
  batch::BatchApi* batches = nullptr;  // null until a route takes batches
  Replica* replica = nullptr;          // under --cluster
  std::atomic<std::int64_t> passed_through = 0, turned_away = 0;
  // These two answer on another thread.
  std::function<void(telemetry::TenantId viewer, bool data_only, std::function<void(std::string)>)>
      page;
  std::function<void(telemetry::TenantId viewer, std::function<void(std::string)>)> metrics;

  // Notes the ids in a piece of a reply. Call it before the client can have seen them.
  void note_created(RequestContext& context, int status, std::string_view bytes,
                    const Upstream& from);
};

// One thread that proxies requests. Only post() may be called from another.
class Worker {
 public:
  Worker(SharedState& shared_state, net::ServerSettings settings,
         const std::shared_ptr<const ConfigSnapshot>& snapshot);
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  void start();
  void stop();  // waits for the thread
  void post(std::function<void()> task) { loop_.post(std::move(task)); }

  void follow(const std::shared_ptr<const ConfigSnapshot>& snapshot);

  // A session that waits for another thread leaves its callback here under a number, and takes it
  // back if it ends first.
  std::uint64_t new_number() { return ++numbers_; }
  void expect(std::uint64_t number, std::function<void(std::string)> callback) {
    expected_[number] = std::move(callback);
  }
  void forget(std::uint64_t number) { expected_.erase(number); }
  void answer(std::uint64_t number, std::string text);  // from any thread

  // Owns a session that has no client, until it lets go or is cancelled as if its client had left.
  void keep(std::uint64_t number, std::unique_ptr<net::Session> session) {
    detached_sessions_[number] = std::move(session);
  }
  void let_go(std::uint64_t number);
  void cancel(std::uint64_t number, net::Session::Loss why = net::Session::Loss::client_left);

  void keep_ticking();  // for as long as any request is queued

  [[nodiscard]] SharedState& shared_state() const { return shared_state_; }
  [[nodiscard]] net::Loop& loop() { return loop_; }
  [[nodiscard]] Random& random() { return random_; }
  [[nodiscard]] net::Server& server() { return server_; }
  [[nodiscard]] const std::shared_ptr<const WorkerConfig>& worker_config() const {
    return worker_config_;
  }

 private:
  SharedState& shared_state_;
  net::Loop loop_;
  std::shared_ptr<const WorkerConfig> worker_config_;
  std::unordered_map<std::uint64_t, std::function<void(std::string)>> expected_;
  std::unordered_map<std::uint64_t, std::unique_ptr<net::Session>> detached_sessions_;
  std::uint64_t numbers_ = 0;
  Random random_{fresh_seed()};
  net::Timer ticker_;
  bool ticking_ = false;
  net::Server server_;
  std::thread thread_;
};

}  // namespace tokenpace::gateway
