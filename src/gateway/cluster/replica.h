#pragma once

// Runs this gateway as one replica of a cluster, which shares its state through Redis.

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "gateway/cluster/replica_count.h"
#include "gateway/cluster/resource_sync.h"
#include "gateway/cluster/spend_sync.h"
#include "gateway/cluster/sync_message.h"
#include "gateway/ownership/resource_store.h"
#include "gateway/proxy/worker.h"
#include "gateway/telemetry/incidents.h"
#include "net/redis/client.h"

namespace tokenpace::gateway {

using cache::RouteCache;

// Every decision is made on local state, which the replicas keep in sync by publishing each change.
// It has a thread of its own, and any thread may call it.
class Replica final : public cache::Peers {
 public:
  // Returns after the first attempt to connect. Throws Error if no retry could succeed.
  Replica(const redis::ServerAddress& address, SharedState& shared_state,
          ResourceStore& resource_store, std::shared_ptr<const ConfigSnapshot> snapshot,
          std::string count_path);
  ~Replica() override { stop(); }

  void follow(std::shared_ptr<const ConfigSnapshot> snapshot);
  void stop();

  [[nodiscard]] std::optional<Duration> patience() const override;
  [[nodiscard]] telemetry::GatewayStatus::Cluster gateway_status() const {
    return {in_touch_, replicas_};
  }

  void fetch(std::shared_ptr<RouteCache> cache, std::string key,
             std::function<void()> then) override;
  void store(const RouteCache& cache, std::string key,
             std::shared_ptr<const cache::Answer> answer) override;
  void tell(CacheUpdate update) override;
  void tell(ResourceChanges changes);
  void tell(telemetry::AlertState state);
  // Absent while Redis is down.
  [[nodiscard]] std::optional<std::vector<telemetry::AlertState>> others_alerts() const;

 private:
  void join_caches(const ConfigSnapshot& snapshot);
  void adopt(std::shared_ptr<const ConfigSnapshot> snapshot);
  void came_up();
  void went_down(const redis::Fault& fault);
  void settle_start(const std::optional<redis::Fault>& fault);
  void get(const std::shared_ptr<RouteCache>& cache, const std::string& key,
           const std::function<void()>& then);
  void publish_soon();
  void publish();
  void take(std::string_view text);
  void take(const CacheUpdate& update);
  void tick();
  void update_peers(bool afresh);

  SharedState& shared_state_;
  const std::string channel_;
  const std::uint64_t number_ = shared_state_.dispatcher.number();
  std::shared_ptr<const ConfigSnapshot> snapshot_;
  routing::Directory directory_;
  std::map<std::uint64_t, std::shared_ptr<RouteCache>> caches_;

  SyncMessage next_;
  bool owes_levels_ = false, publishing_ = false;
  Instant published_at_, complained_at_ = Instant::min();
  std::deque<Instant> unechoed_;             // when each was published
  std::map<std::uint64_t, Instant> others_;  // when each was last heard
  std::int64_t counted_ = 0;                 // how many of them the dispatcher knows of
  ReplicaCount count_;
  std::int64_t absent_ = 0;
  std::optional<std::promise<std::optional<redis::Fault>>> started_;
  bool said_down_ = false;

  mutable std::mutex alerts_mutex_;
  std::map<std::uint64_t, std::pair<Instant, telemetry::AlertState>> alerts_;  // and when heard

  std::atomic<bool> in_touch_ = false;
  std::atomic<std::int64_t> replicas_ = 1;
  std::atomic<Duration> patience_{};  // zero for none

  net::Loop loop_;
  redis::Redis redis_;
  ResourceSync resource_sync_;
  SpendSync spend_sync_{redis_, shared_state_.dispatcher};
  net::Timer publisher_, ticker_;
  std::thread thread_;
};

}  // namespace tokenpace::gateway
