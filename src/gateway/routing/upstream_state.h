#pragma once

// One upstream's live state: its load, health, quota and forecasts.

#include <cstdint>
#include <map>
#include <optional>

#include "gateway/routing/forecaster.h"
#include "gateway/routing/health.h"
#include "gateway/routing/kind.h"
#include "gateway/routing/path_health.h"
#include "gateway/routing/prefix_index.h"
#include "gateway/routing/quota.h"
#include "gateway/routing/unanswered.h"
#include "model/policy.h"

namespace tokenpace::routing {

// It outlives a reload.
struct UpstreamState {
  static constexpr std::size_t most_models = 64, most_paths = 32;
  static constexpr Duration cold_after = 5min, reserve_held_for = 1min;

  Allowances limits;
  std::optional<std::int64_t> reserve;  // slots that only interactive work may take

  std::int64_t in_flight = 0, interactive_in_flight = 0, batch_in_flight = 0;
  std::int64_t awaiting = 0;  // streams that have had no token yet
  double prefilling_tokens = 0;
  Unanswered unanswered, unfinished;  // before a first token, and streams after it
  bool stalls = false;                // its last hang came after a token, so a token proves nothing
  std::map<std::uint64_t, PathHealth> paths;  // by the hash of each
  std::optional<Instant> used_at, interactive_at;
  Instant cooling_until;  // of a pause that it asked for while it served no other tenant
  double hold_ms = 0;     // how long recent requests kept their slots
  std::int64_t served = 0;
  PrefixIndex prefixes;
  double placed = 0;  // of about the last hundred prompts with a prefix
  Health health;
  Quota quota;
  std::optional<Priority> claimed_by;  // the class of the request that the quota is filling for

  struct Model {
    Forecaster forecaster;
    std::optional<std::uint64_t> tenant;  // the only one that has used it
    std::uint64_t last_update = 0;
  };
  std::map<std::pair<Kind, std::uint64_t>, Model> models;  // by the hash of its name
  std::uint64_t updates = 0;

  [[nodiscard]] std::int64_t slots_for(Priority priority, Instant at) const;  // of one with a cap
  [[nodiscard]] bool has_room(Priority priority, double tokens, Instant at) const;
  // For work that must not delay other requests. A target with no cap has spare room only while it
  // is otherwise idle.
  [[nodiscard]] bool has_spare(std::int64_t most_without_a_cap, double tokens, Instant at) const;

  PathHealth& path(std::uint64_t hash);  // if there are too many, the stalest is forgotten

  [[nodiscard]] const Forecaster* forecaster(Kind kind, std::uint64_t model) const;
  // Null until it has seen enough.
  [[nodiscard]] const Forecaster* trusted(Kind kind, std::uint64_t model) const {
    const Forecaster* found = forecaster(kind, model);
    return found != nullptr && found->seen() >= Forecaster::fewest_to_trust ? found : nullptr;
  }
  // Never null. If there are too many models, the tenant that added the most loses its stalest.
  Forecaster* learner(Kind kind, std::uint64_t model, std::optional<std::uint64_t> tenant = {});
};

}  // namespace tokenpace::routing
