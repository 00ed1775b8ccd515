#pragma once
// The keys that clients of `serve`, `watch` and `collect` must give, and the servers' own.
#include <map>
#include <optional>
#include <string>

#include "base/error.h"
#include "config/config_file.h"
#include "net/tls.h"

namespace tokenpace::inline commands {

// The secret that each key's variable holds, by the key's name. Throws Error.
std::map<std::string, std::string> read_secrets(const config::Config& config);

// For an address that other machines can reach.
Error keyless_error(const std::string& host, std::string_view what_anyone_could_do);

// From --tls-cert and --tls-key; null with neither. Throws Error.
net::TlsContext tls_of(const std::optional<std::string>& certificate,
                       const std::optional<std::string>& private_key);

}  // namespace tokenpace::inline commands
