#pragma once

// Cache keys, which decide whether two requests count as the same.

#include <optional>
#include <string>

#include "gateway/proxy/request_context.h"

namespace tokenpace::gateway::cache {

struct CacheUse {
  bool reads = false, writes = false;
  Duration max_age = Duration::max();
};
CacheUse cache_use_of(const RequestContext& context);

std::string exact_key_of(const RequestContext& context);

// The last turn, where it is the user's and is short plain text, and a hash of all the rest.
struct Question {
  static constexpr std::size_t most_bytes = 1'000;  // small embedders read no further

  std::string text, partition;
};
std::optional<Question> question_of(const RequestContext& context);

}  // namespace tokenpace::gateway::cache
