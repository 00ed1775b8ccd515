#pragma once

// What the sessions of one thread share, and what all threads share.

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "gateway/ownership/resource_table.h"
#include "gateway/proxy/access.h"
#include "gateway/proxy/config_snapshot.h"
#include "gateway/routing/dispatcher.h"
#include "gateway/telemetry/log.h"
#include "net/server.h"

namespace tokenpace::gateway {

struct RequestContext;

struct SharedState {
  net::HostPolicy host_policy;
  Epoch epoch;
  telemetry::Log& log;
  std::function<void(telemetry::RequestEvent&&, Record&&)> record;
  std::function<void(ResourceChanges)> save_resources;
  bool in_cluster = false;
  net::MemoryBudget memory;
  routing::Dispatcher dispatcher{fresh_seed()};
  ResourceTable resources{ResourceTable::default_capacity};
  std::atomic<std::int64_t> passed_through = 0, turned_away = 0;

  // Notes the ids in a piece of a reply. Call it before the client can have seen them.
  void note_created(RequestContext& context, int status, std::string_view bytes,
                    const Upstream& from);
};

// Its clock is its loop's, which may be simulated. Only post() may be called from another thread.
class Worker {
 public:
  Worker(SharedState& shared_state, net::Loop& loop, TransportFactory transport_for)
      : shared_state_(shared_state),
        loop_(loop),
        transport_for_(std::move(transport_for)),
        ticker_(loop, [this] { tick(); }) {}

  void post(std::function<void()> task) { loop_.post(std::move(task)); }
  void follow(const std::shared_ptr<const ConfigSnapshot>& snapshot);

  // Owns a session that has no client, until it is released, or cancelled as if its client had
  // left.
  std::uint64_t new_number() { return ++numbers_; }
  void detach(std::uint64_t number, std::unique_ptr<net::Session> session) {
    detached_sessions_[number] = std::move(session);
  }
  void release(std::uint64_t number);
  void cancel(std::uint64_t number, net::Session::Loss why = net::Session::Loss::client_left);
  void cancel_all();  // for a shutdown
  [[nodiscard]] bool stopping() const { return stopping_; }

  void keep_ticking();  // for as long as any request is queued

  [[nodiscard]] Instant now() const { return loop_.now(); }
  [[nodiscard]] SharedState& shared_state() const { return shared_state_; }
  [[nodiscard]] net::Loop& loop() const { return loop_; }
  [[nodiscard]] Random& random() { return random_; }
  [[nodiscard]] const std::shared_ptr<const WorkerConfig>& worker_config() const {
    return worker_config_;
  }

 private:
  friend class Inbox;
  void tick();

  SharedState& shared_state_;
  net::Loop& loop_;
  TransportFactory transport_for_;
  std::shared_ptr<const WorkerConfig> worker_config_;
  std::unordered_map<std::uint64_t, std::function<void(std::string)>> awaited_;  // by inbox
  std::unordered_map<std::uint64_t, std::unique_ptr<net::Session>> detached_sessions_;
  std::uint64_t numbers_ = 0;
  Random random_{fresh_seed()};
  net::Timer ticker_;
  bool ticking_ = false, stopping_ = false;
};

// How another thread reaches a session. A message is dropped unless one is awaited when it arrives,
// so a sender may outlive the inbox.
class Inbox {
 public:
  struct Sender {
    Worker* worker;
    std::uint64_t number;

    void operator()(std::string message = {}) const;  // from any thread
  };

  explicit Inbox(Worker& worker) : worker_(worker), number_(worker.new_number()) {}
  ~Inbox() { cancel(); }
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;

  [[nodiscard]] Sender sender() const { return {&worker_, number_}; }
  // Each awaits one message.
  void await_message(std::function<void(std::string)> then) {
    worker_.awaited_[number_] = std::move(then);
  }
  void await(std::function<void()> then) {
    await_message([then = std::move(then)](const std::string& /*message*/) { then(); });
  }
  void cancel() { worker_.awaited_.erase(number_); }

 private:
  Worker& worker_;
  std::uint64_t number_;
};

}  // namespace tokenpace::gateway
