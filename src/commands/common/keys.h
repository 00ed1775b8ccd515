#pragma once
// The keys that clients of `serve` and `watch` must give.
#include <vector>

#include "config/config_file.h"
#include "gateway/proxy/config_snapshot.h"

namespace tokenpace::cli {

// Those of the configuration, each with the secret that its variable holds. Throws Error.
std::vector<gateway::Key> read_keys(const config::Config& config);

}  // namespace tokenpace::cli
