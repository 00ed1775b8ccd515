#pragma once

// The health of one target on one extra path, such as speech. It is tracked separately, since
// such calls' waits and failures say nothing about chat, nor chat's about them.

#include <cstdint>

#include "gateway/routing/health.h"
#include "gateway/routing/unanswered.h"
#include "gateway/routing/window.h"

namespace tokenpace::routing {

class PathHealth {
 public:
  enum class Outcome : std::uint8_t { answered, failed, unreachable, missing, abandoned, refused };

  struct Call {
    std::uint64_t tenant = 0, model = 0;
    Instant at;
    Probe probe = Probe::none;
    std::uint64_t watched_as = 0;
  };

  bool admits(std::uint64_t tenant, std::uint64_t model, Instant at);  // once for each new call
  Call begin(std::uint64_t tenant, std::uint64_t model, Instant at);
  void end(const Call& call, Outcome outcome, Instant at);  // of its wait

  [[nodiscard]] Instant used_at() const { return used_at_; }

 private:
  [[nodiscard]] double slow_ms() const { return waits_ms_.quantile(0.95); }

  Health health_;
  Unanswered unanswered_;
  Window waits_ms_{100};
  Instant used_at_;
};

}  // namespace tokenpace::routing
