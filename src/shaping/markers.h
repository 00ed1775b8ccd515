#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "routing/prefix_index.h"
#include "shaping/prompt_view.h"

namespace tokenpace::shaping {

// Asks one provider to cache the prefixes that come again, unless the caller has. Any thread may
// call it. Each method gives the new body, or nothing where it stays as it is.
class Markers {
 public:
  static constexpr Duration lifetime = 5min, pause = 10min;
  static constexpr double fewest_tokens = 512;  // no provider caches less
  static constexpr int writes_on_trust = 20;

  // `seed` keeps tenants and models apart.
  std::optional<std::string> for_anthropic(const JsonObject& body, std::uint64_t seed, Instant at);
  std::optional<std::string> for_openai(const JsonObject& body, std::uint64_t seed, Instant at);

  // What a marked request read and wrote. Marking pauses where the writes have gone unread.
  void settle(std::int64_t read_tokens, std::int64_t written_tokens, Instant at);

 private:
  std::mutex mutex_;
  routing::PrefixIndex seen_;
  double gain_ = 0;  // of late, in tokens at the plain price
  int writes_ = 0;
  Instant paused_until_;
};

}  // namespace tokenpace::shaping
