#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/json_span.h"
#include "config/technique_settings.h"

namespace tokenpace::gateway::compression {

struct Compressed {
  std::string body;
  std::int64_t newly_removed_bytes = 0;  // from what follows the model's last turn
};

// Shortens tool results, and what a user's message has between <context> and </context>. A block
// depends only on what precedes it, so it is the same on every turn. Nothing where none got
// shorter.
std::optional<Compressed> compress(const JsonObject& body,
                                   const config::CompressSettings& settings);

}  // namespace tokenpace::gateway::compression
