#pragma once
// The --cluster options of `bench` and `serve`.
#include <optional>
#include <string>

#include "base/clock.h"
#include "net/redis/address.h"

namespace tokenpace::inline commands {

struct ClusterOptions {
  std::optional<std::string> url, ca_file;
  std::optional<Duration> wait, timeout;

  // Nothing without --cluster. Throws Error.
  [[nodiscard]] std::optional<redis::ServerAddress> address() const;
};

}  // namespace tokenpace::inline commands
