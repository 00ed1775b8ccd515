#pragma once
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/clock.h"
#include "core/json_writer.h"

namespace tokenpace {

// What ends a measurement.
enum class StopRule : std::uint8_t {
  fixed,    // the user's --requests or --duration
  quick,    // neither, and no budget: a first look
  decided,  // the verdict, within caps
};
constexpr std::array<std::string_view, 3> names_of(StopRule /*tag*/) {
  return {"fixed", "quick", "decided"};
}

// How a measurement did end.
enum class Ending : std::uint8_t {
  unfinished,  // still running, or killed
  limit,
  decided,
  undecidable,
  failing,
  interrupted,
};
constexpr std::array<std::string_view, 6> names_of(Ending /*tag*/) {
  return {"unfinished", "limit", "decided", "undecidable", "failing", "interrupted"};
}

// Everything that the figures of one result hold for.
struct Conditions {
  std::string target;
  std::optional<std::string> model, region;
  std::string api = "openai-chat";
  bool simulated = false;

  std::int64_t concurrency = 1;
  std::optional<double> rate;
  double ramp_ms = 0;
  std::int64_t threads = 1;

  std::int64_t input_tokens = 500;
  std::int64_t output_tokens = 200;
  std::int64_t reasoning_allowance = 0;
  std::string cache_mode = "cold";
  std::string connections = "warm";
  std::optional<std::string> proxy;
  bool insecure = false;

  std::optional<std::string> budget;
  StopRule stop = StopRule::fixed;
  std::optional<std::int64_t> max_requests;
  std::optional<double> max_duration_ms;
  std::int64_t warmup = 0;
  double timeout_ms = 0;
  std::optional<double> silence_timeout_ms;
  std::optional<std::int64_t> seed;

  bool operator==(const Conditions&) const = default;

  static void fields(auto& self, auto&& visit) {
    visit("target", self.target);
    visit("model", self.model);
    visit("region", self.region);
    visit("api", self.api);
    visit("simulated", self.simulated);
    visit("concurrency", self.concurrency);
    visit("rate", self.rate);
    visit("ramp_ms", self.ramp_ms);
    visit("threads", self.threads);
    visit("input_tokens", self.input_tokens);
    visit("output_tokens", self.output_tokens);
    visit("reasoning_allowance", self.reasoning_allowance);
    visit("cache_mode", self.cache_mode);
    visit("connections", self.connections);
    visit("proxy", self.proxy);
    visit("insecure", self.insecure);
    visit("budget", self.budget);
    visit("stop", self.stop);
    visit("max_requests", self.max_requests);
    visit("max_duration_ms", self.max_duration_ms);
    visit("warmup", self.warmup);
    visit("timeout_ms", self.timeout_ms);
    visit("silence_timeout_ms", self.silence_timeout_ms);
    visit("seed", self.seed);
  }
};

struct Warning {
  std::string code;
  std::string message;

  bool operator==(const Warning&) const = default;

  static void fields(auto& self, auto&& visit) {
    visit("code", self.code);
    visit("message", self.message);
  }
};

// One result of a run, less its records.
struct ResultInfo {
  std::int64_t index = 0;
  Conditions conditions;
  std::optional<double> listing_ms;  // the quickest answer to a request that runs no model
  std::vector<Warning> notes;        // what calibration found
  Ending ending = Ending::unfinished;

  bool operator==(const ResultInfo&) const = default;
};

using Tags = std::map<std::string, std::string>;

struct Run {
  std::string id;
  std::string source;
  WallTime started_at;
  Tags tags;

  bool operator==(const Run&) const = default;
};

std::string to_json(const Conditions& conditions);
std::string to_json(const std::vector<Warning>& warnings);
std::string to_json(const Tags& tags);

}  // namespace tokenpace
