#pragma once

// Syncs a replica's resource table with a sorted set in Redis, so that a replica that starts with
// an empty disk knows every id, and a Redis that has lost them gets them back.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/ownership/resource_table.h"
#include "net/redis/client.h"

namespace tokenpace::gateway {

// The form used in that set and in a sync message.
std::string to_text(const Resource& resource);
std::optional<Resource> resource_in(std::string_view text);

// Use it only on its Redis client's thread.
class ResourceSync {
 public:
  using OnChange = std::function<void(const ResourceChanges&)>;
  ResourceSync(redis::Redis& redis, ResourceTable& table, OnChange on_change)
      : redis_(redis), table_(table), on_change_(std::move(on_change)) {}

  // Reads all that Redis has, and then queues what Redis lacks. Call it each time Redis comes up.
  void reconcile(std::function<void()> on_read);
  std::vector<Resource> send_some_queued();  // returns them, to be published too

  void send(const ResourceChanges& changes);       // made here
  void receive(std::span<const Resource> others);  // published by another

 private:
  void read_from(std::int64_t created_us);

  redis::Redis& redis_;
  ResourceTable& table_;
  OnChange on_change_;
  std::function<void()> on_read_;
  std::vector<std::uint64_t> in_redis_;  // hashes of the members read so far
  std::vector<Resource> queued_;         // the newest last
};

}  // namespace tokenpace::gateway
