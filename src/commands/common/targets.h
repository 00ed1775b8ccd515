#pragma once
// Turns the names of targets into endpoints that can be called.
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/config_file.h"
#include "loadgen/runner/benchmark_spec.h"
#include "sim/endpoint.h"

namespace tokenpace::inline commands {

// How to reach and address the targets of a command.
struct TargetOptions {
  config::TargetSettings settings;
  std::optional<std::string> config, prices, http;
  net::TlsTrust trust;
};

// Adds a proxy's credentials to the target's secrets. Throws Error.
net::Route route_to(Target& target, const TargetOptions& options, bool simulated);

// Notes in `conditions` what the target is.
void describe_target(Conditions& conditions, const Target& target, const net::Route& route,
                     const TargetOptions& options, bool simulated);

// For a sim/… target: starts `simulator` unless that runs, and points `settings` at it. False for
// any other. Throws Error.
bool simulate(const std::string& name, config::TargetSettings& settings,
              std::optional<std::int64_t> seed, std::unique_ptr<sim::Endpoint>& simulator);

struct OpenTarget {
  std::unique_ptr<sim::Endpoint> simulator;                      // running, for a sim/… target
  std::vector<std::unique_ptr<sim::Endpoint>> stage_simulators;  // the same for each stage, or null
  std::unique_ptr<loadgen::TargetState> target_state;
};

// For a command that takes runs as well as targets. There a plain word is more likely a mistyped
// run than a host, and must be sent nothing. Throws Error.
void refuse_mistyped_runs(const std::vector<std::string>& names, const TargetOptions& options);

// Resolves each TARGET. Sends nothing. Throws Error.
std::vector<OpenTarget> open_targets(const std::vector<std::string>& names,
                                     const TargetOptions& options, std::optional<std::int64_t> seed,
                                     bool need_keys);

// From --webhook, or else the environment. Throws Error.
std::optional<std::pair<Target, net::Route>> webhook_of(const std::optional<std::string>& flag);

}  // namespace tokenpace::inline commands
