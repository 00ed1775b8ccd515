#pragma once

// Adds cache markers that ask a provider to cache repeated prefixes, unless the client has its own.

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "gateway/prompt/prompt_view.h"
#include "gateway/routing/prefix_index.h"

namespace tokenpace::gateway::prompt_cache {

// For one provider. Any thread may call it. Each method gives the new body, or nothing where it is
// unchanged.
class Markers {
 public:
  static constexpr Duration lifetime = 5min, pause = 10min;
  static constexpr double fewest_tokens = 512;  // no provider caches less
  static constexpr int writes_on_trust = 20;

  // `seed` keeps tenants and models apart.
  std::optional<std::string> for_anthropic(const JsonObject& body, std::uint64_t seed, Instant at);
  std::optional<std::string> for_openai(const JsonObject& body, std::uint64_t seed, Instant at);

  // What a marked request read and wrote. Marking pauses for a seed whose writes go unread.
  void settle(std::uint64_t seed, std::int64_t read_tokens, std::int64_t written_tokens,
              Instant at);

 private:
  static constexpr std::size_t most_balances = 4'096;

  struct Balance {
    double gain = 0;  // recent, in tokens at the uncached price
    int writes = 0;
    Instant paused_until, settled_at;
  };

  std::mutex mutex_;
  routing::PrefixIndex seen_;
  std::map<std::uint64_t, Balance> balances_;  // by seed
};

}  // namespace tokenpace::gateway::prompt_cache
