#pragma once
// The options of `serve`, and the function that runs it.
#include <optional>
#include <string>
#include <vector>

#include "commands/common/cluster_options.h"
#include "commands/common/targets.h"
#include "gateway/server/gateway.h"

namespace tokenpace::serve {

struct ServeOptions {
  std::vector<std::string> targets;
  TargetOptions target;
  std::optional<std::string> budget, certificate, private_key;
  std::optional<std::string> db, otlp, webhook;
  std::vector<std::string> tags;
  std::optional<Duration> retention = 7 * 24h;
  Duration drain_timeout = 10min;
  telemetry::Log::Detail log = telemetry::Log::Detail::failures;
  ClusterOptions cluster;
  bool no_keys = false, check = false;
  gateway::GatewaySettings settings;
};

ExitStatus run_serve(ServeOptions& options);

}  // namespace tokenpace::serve
