#pragma once

// Prompt compression: shortens tool results, and a user's text between <context> and </context>.

#include <cstdint>
#include <optional>
#include <string>

#include "base/json_span.h"
#include "config/gateway_settings.h"
#include "model/api.h"

namespace tokenpace::gateway::compression {

struct Settings {
  std::int64_t level = 1, min_tokens = 500;
  double keep = 0.3;
};

struct Compressed {
  std::string body;
  std::int64_t newly_removed_bytes = 0;  // from what follows the model's last turn
};

// A block's result depends only on what precedes it, so it is the same on every turn. Nothing where
// no block got shorter.
std::optional<Compressed> compress(const JsonObject& body, const Settings& settings, Api api);

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table);

}  // namespace tokenpace::gateway::compression
