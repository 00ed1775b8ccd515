#pragma once

// The settings of a route's cache.

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"

namespace tokenpace::gateway::cache {

struct Settings {
  Duration ttl = 1h;
  std::int64_t max_mb = 128;

  std::optional<std::string> embedder;  // this and what follows are for the semantic mode only
  Duration deadline = 100ms;
  double similarity = 0.97, check = 0.05, max_error = 0.05;
  bool consensus = true;

  bool operator==(const Settings&) const = default;
};

}  // namespace tokenpace::gateway::cache
