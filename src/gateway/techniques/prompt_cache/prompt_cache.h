#pragma once

// Helps a provider's prompt cache with markers, and says where a prompt breaks it.

#include "config/gateway_settings.h"

namespace tokenpace::gateway::prompt_cache {

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table);

}  // namespace tokenpace::gateway::prompt_cache
