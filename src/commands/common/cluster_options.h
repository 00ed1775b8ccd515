#pragma once
// The --cluster flags of `bench` and `serve`.
#include <optional>
#include <string>

#include "cli/command.h"
#include "net/redis/address.h"

namespace tokenpace::cli {

struct ClusterFlags {
  std::optional<std::string> url, ca_file;
  std::optional<Duration> wait, timeout;

  FlagGroup for_ranks();
  FlagGroup for_replicas();
  // Nothing without --cluster. Throws Error.
  [[nodiscard]] std::optional<redis::ServerAddress> address() const;
};

}  // namespace tokenpace::cli
