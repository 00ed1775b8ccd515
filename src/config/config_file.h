#pragma once
// Loads the configuration file: its targets and pipelines and, for the gateway, its routes and
// keys.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/gateway_settings.h"
#include "config/pipeline_settings.h"
#include "model/api.h"
#include "model/price.h"

namespace tokenpace::config {

// What the configuration, or the command line, says about a target.
struct TargetSettings {
  std::string origin;  // "tokenpace.toml:3", for messages
  std::optional<std::string> url, provider, model, api_key_env, region, reasoning, project;
  std::vector<std::string> api_key_command;
  std::optional<Duration> api_key_refresh;
  std::optional<Api> api;
  bool only_api = false;
  std::optional<std::int64_t> rpm, tpm, max_concurrency, reserve;
  std::optional<double> quality;
  std::optional<Price> price;
  std::optional<std::string> voice, turn_detection, system;
  std::optional<double> turn_silence_ms;
  std::optional<int> sample_rate;
  std::optional<std::string> method, body, output;  // of an http service
  std::vector<std::string> headers;                 // "Name: value"
  std::vector<std::string> extra_bodies;  // JSON objects; a later member replaces an earlier
};

struct Config {
  std::map<std::string, TargetSettings> targets;
  std::map<std::string, PipelineSettings> pipelines;
  std::map<std::string, RouteSettings> routes;
  std::map<std::string, KeySettings> keys;
};

// What a command reads besides those. It skips the rest, so that a mistake there cannot stop it.
struct Sections {
  bool keys = false, routes = false;
  std::span<const TechniqueTable> techniques;
};

// The named file, else ./tokenpace.toml if there is one. Throws Error.
Config load_config(const std::optional<std::string>& path, const Sections& sections = {});
Config parse_config(std::string_view text, const std::string& path, const Sections& sections = {});

// Throws Error unless it is a reasoning effort that some API accepts, such as "low".
std::string checked_effort(std::string_view name, std::string_view text);

}  // namespace tokenpace::config
