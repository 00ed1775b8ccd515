#pragma once
// Reads a [pipelines.NAME] table of the configuration file.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tokenpace::config {

struct Config;
struct Setting;

struct PipelineSettings {
  static constexpr std::size_t most_stages = 16;

  std::string origin;                           // "tokenpace.toml:3", for messages
  std::vector<std::vector<std::string>> steps;  // the targets of each run side by side
  std::optional<std::string> system;            // for every text model
  std::map<std::string, std::string> systems;   // by stage
  std::optional<std::int64_t> passages;
  std::optional<bool> by_sentence;
  std::optional<double> quality;
};

// These throw Error.
PipelineSettings read_pipeline(const Setting& table);
// Once the whole file has been read: each stage must be a target, and no pipeline may be one.
void check_pipelines(const Config& config);

}  // namespace tokenpace::config
