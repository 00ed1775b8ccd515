#pragma once
// The configuration's routes and keys. docs/reference/configuration.md lists each setting.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "model/policy.h"

namespace tokenpace::gateway {
class RouteTechnique;
}

namespace tokenpace::config {

struct Setting;

// A technique reads its own table of a route. `read` throws Error.
struct TechniqueTable {
  std::string_view name;
  std::shared_ptr<gateway::RouteTechnique> (*read)(const Setting& table);
};

struct RouteSettings {
  static constexpr std::size_t most_targets = 64;

  std::string origin;  // "tokenpace.toml:3", for messages
  std::string toml;    // its settings, one to a line, with no credential
  std::vector<std::string> targets, regions;
  std::vector<std::string> drop_tools;  // hosted tools that a translated request leaves out
  std::optional<std::string> budget;
  std::optional<double> hedge_spend;
  std::optional<Duration> first_token_timeout, stall_timeout, timeout;
  std::int64_t max_queue = 1'000;
  bool include_usage = false, affinity = true;
  std::vector<std::shared_ptr<gateway::RouteTechnique>> techniques;  // in the order of the tables
};

struct KeySettings {
  std::string origin;
  std::string key_env;
  Priority priority = Priority::standard;
  Allowances limits;
  SpendLimits spend;
  std::optional<std::vector<std::string>> routes;  // else all
  std::vector<std::string> regions;
  std::vector<std::string> shared_ids;  // ids that this key may use although it did not create them
  bool admin = false;  // sees every tenant's figures, and may use any path of a target
};

// These throw Error.
RouteSettings read_route(const Setting& table, std::span<const TechniqueTable> techniques);
KeySettings read_key(const Setting& table);

}  // namespace tokenpace::config
