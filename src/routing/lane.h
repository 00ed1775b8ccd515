#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/policy.h"
#include "routing/forecaster.h"
#include "routing/health.h"
#include "routing/prefix_index.h"
#include "routing/quota.h"

namespace tokenpace::routing {

// Calls whose waits have nothing in common.
enum class Kind : std::uint8_t { streamed, whole, embedding };

// What is known of one target, and what it is busy with. It outlives a reload.
struct Lane {
  static constexpr std::size_t most_models = 64;
  static constexpr Duration cold_after = 5min, reserve_held_for = 1min, denial_believed_for = 1min;

  Allowances limits;
  std::optional<std::int64_t> reserve;  // slots that only interactive work may take

  std::int64_t in_flight = 0, interactive_in_flight = 0, batch_in_flight = 0;
  std::int64_t awaiting = 0;  // streams that have had no token yet
  double prefilling_tokens = 0;
  Instant token_due;  // when one of those should have had it
  std::optional<Instant> used_at, interactive_at;
  Instant cooling_until;
  double hold_ms = 0;  // how long a request keeps its slot, of late
  std::int64_t served = 0;
  PrefixIndex prefixes;
  double placed = 0;  // of about the last hundred prompts with a prefix
  Health health;
  Quota quota;
  std::optional<Priority> claimed_by;  // the class of the request that the quota is filling for
  std::map<std::uint64_t, Instant>
      lacking;  // models that it has denied having, and until when to believe it
  std::map<std::pair<Kind, std::uint64_t>, Forecaster> forecasters;  // by the model's hash

  [[nodiscard]] std::int64_t slots_for(Priority priority, Instant at) const;  // of one with a cap
  [[nodiscard]] bool has_room(Priority priority, double tokens, Instant at) const;
  // For work that must be in nobody's way. With no cap, only a target that is otherwise idle has.
  [[nodiscard]] bool has_spare(std::int64_t most_without_a_cap, double tokens, Instant at) const;
  [[nodiscard]] bool lacks(std::uint64_t model, Instant at) const;
  [[nodiscard]] double overdue_ms(Instant at) const;

  [[nodiscard]] const Forecaster* forecaster(Kind kind, std::uint64_t model) const;
  // Null where it knows too many models already.
  Forecaster* learner(Kind kind, std::uint64_t model);
};

}  // namespace tokenpace::routing
