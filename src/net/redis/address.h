#pragma once

// The address of a Redis or Valkey server and its credentials, parsed from a URL.

#include <cstdint>
#include <optional>
#include <string>

#include "base/text.h"
#include "net/route.h"

namespace tokenpace::redis {

struct ServerAddress {
  net::Route route;
  std::string user, password;
  std::int64_t database = 0;

  [[nodiscard]] std::string name() const { return route.origin.host_and_port(); }
  // Channels are common to all of a server's databases, so each carries its number.
  [[nodiscard]] std::string channel(std::string_view name) const;
};

// Throws Error, which never repeats the text.
ServerAddress parse_address(std::string_view text, const std::optional<std::string>& ca_file,
                            const Environment& environment);

}  // namespace tokenpace::redis
