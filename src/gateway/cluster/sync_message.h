#pragma once

// The formats that replicas publish and store in Redis. Two versions may run side by side, so a
// reader ignores unknown fields, and no field changes its meaning.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/ownership/resource_table.h"
#include "gateway/routing/state_delta.h"
#include "gateway/techniques/cache/cache.h"
#include "gateway/telemetry/incidents.h"

namespace tokenpace::gateway {

using cache::CacheUpdate;

struct SyncMessage {
  std::uint64_t from = 0;
  bool asks_for_levels = false;
  routing::StateDelta delta, levels;
  std::vector<CacheUpdate> cache;
  std::vector<Resource> resources;
  std::optional<telemetry::AlertState> alerts;
};

std::string to_text(const SyncMessage& sync_message);
std::optional<SyncMessage> sync_message_in(std::string_view text);

// `clock` is Redis's.
std::string redis_key_of(std::uint64_t cache, std::string_view key);
std::string to_text(const cache::Answer& answer, const Epoch& clock);
std::optional<cache::Answer> answer_in(std::string_view text, const Epoch& clock, Instant at);

}  // namespace tokenpace::gateway
