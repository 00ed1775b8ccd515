#pragma once
// The keys that clients of `serve` and `watch` must give.
#include <map>
#include <string>

#include "config/config_file.h"

namespace tokenpace::inline commands {

// The secret that each key's variable holds, by the key's name. Throws Error.
std::map<std::string, std::string> read_secrets(const config::Config& config);

}  // namespace tokenpace::inline commands
