#pragma once
// The options of `collect`, and the function that runs it.
#include <optional>
#include <string>
#include <vector>

#include "commands/collect/server.h"

namespace tokenpace::collect {

struct CollectOptions {
  std::optional<std::string> budget, webhook, config, certificate, private_key, db;
  std::vector<std::string> tags, attributes;
  std::optional<Duration> retention = 7 * 24h;
  bool no_keys = false;
  ListenSettings listen;
};

ExitStatus run_collect(CollectOptions& options);

}  // namespace tokenpace::collect
