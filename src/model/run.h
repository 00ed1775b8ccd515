#pragma once
// A run and its results: their conditions, how they ended, and their warnings.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "model/api.h"
#include "model/budget.h"

namespace tokenpace::inline model {

// What ends a measurement.
enum class StopRule : std::uint8_t {
  fixed,    // the user's --requests or --duration
  quick,    // neither, and no budget: a short default run
  decided,  // the verdict, within caps
};
constexpr std::array<std::string_view, 3> names_of(StopRule /*tag*/) {
  return {"fixed", "quick", "decided"};
}

// How a measurement did end.
enum class StopReason : std::uint8_t {
  unfinished,  // still running, or killed
  limit,
  decided,
  undecidable,
  failing,
  interrupted,
  max_cost,
  quota,    // the provider has no more to give
  backlog,  // an open loop had more waiting than it can hold
  partial,  // a rank was lost
};
constexpr std::array<std::string_view, 10> names_of(StopReason /*tag*/) {
  return {"unfinished",  "limit",    "decided", "undecidable", "failing",
          "interrupted", "max_cost", "quota",   "backlog",     "partial"};
}

// What a result is to a search for the capacity.
enum class CapacityRole : std::uint8_t { search, confirm, search_p99, confirm_p99 };
constexpr std::array<std::string_view, 4> names_of(CapacityRole /*tag*/) {
  return {"search", "confirm", "search_p99", "confirm_p99"};
}

// What a result is to `explain` or `pick`. docs/reference/explain.md describes the former's.
enum class Purpose : std::uint8_t {
  unloaded,  // stored as "alone"
  usual,
  lengths,
  warm_prefix,
  new_connection,
  direct,
  step,
  loaded,
  after_idle,
  eval,
};
constexpr std::array<std::string_view, 10> names_of(Purpose /*tag*/) {
  return {"alone",  "usual", "lengths", "warm_prefix", "new_connection",
          "direct", "step",  "loaded",  "after_idle",  "eval"};
}

// The target of a request that the gateway refused, or that left before it was sent.
constexpr std::string_view no_target = "(gateway)";
constexpr std::string_view cache_target = "(cache)";  // of one that its response cache answered

// Everything that the figures of one result hold for.
struct Conditions {
  std::string target;
  std::optional<std::string> model, region;
  std::string api = "openai-chat";
  bool simulated = false;

  std::optional<std::int64_t> concurrency = 1;  // in an open loop, its cap
  std::optional<double> rate;
  double ramp_ms = 0;
  std::int64_t threads = 1;

  // For a distribution, its median. Absent where a file decides.
  std::optional<std::int64_t> input_tokens = 500;
  std::optional<std::int64_t> output_tokens = 200;
  bool default_cap = false;  // the user's own prompts were capped at a length that nobody chose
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

  std::optional<std::string> provider, reasoning, http;
  bool stream = true;
  std::optional<std::string> arrivals;
  std::optional<std::string> input_lengths, output_lengths;  // distributions
  std::optional<double> cache_share, idle_ms;
  std::optional<std::string> prompts, prompt_column, trace;
  std::optional<std::int64_t> prompt_count;
  std::optional<double> speed, window_from_ms, window_to_ms;
  std::optional<std::int64_t> steps, turns, step_tokens, max_tasks;
  std::optional<double> tool_time_ms, think_time_ms;  // for an agent's task; for a conversation
  bool tool_messages = false;  // an agent's results are sent as such, and not as the user's
  std::optional<std::int64_t> rpm, tpm;
  bool interleaved = false;
  std::int64_t series = 0;  // shared by the points of one search for the capacity
  std::optional<CapacityRole> capacity_role;
  std::optional<Purpose> purpose;
  bool stop_on_fail = false;  // even before a fixed limit

  bool hosted = false;
  std::optional<std::string> engine;  // "vllm", "sglang", "llamacpp" or "ollama"
  std::optional<double> quality, input_price, output_price;  // as the user gave them
  std::optional<double> every_ms;                            // between a watch's probes
  std::optional<std::string> imported;                       // the tool that measured it
  bool undated = false;              // its requests carry the run's time, not their own
  bool sampled = false;              // the tool kept only some of them
  std::vector<std::string> unknown;  // fields that have no null of their own, and no value

  std::optional<std::string> route;   // of the gateway, whose clients sent the requests
  std::optional<std::int64_t> ranks;  // the processes that shared the load, under --cluster

  bool scheduled = false;               // one virtual user, whom a late reply does not hold back
  std::optional<double> min_period_ms;  // that a pass must cover; 0 where a later run confirms it

  std::optional<std::string> stages;  // a pipeline's, as in "stt > search + profile > llm > tts"
  std::optional<std::string> audio;   // the file or folder of speech that was sent
  std::optional<std::string> voice, turn_detection;
  std::optional<double> turn_silence_ms;  // that the server waits for before it ends a turn
  std::optional<std::int64_t> batch_size, images;
  std::optional<std::string> image_size;
  bool speaks = false;  // its first output is a sound

  [[nodiscard]] Operation operation() const { return operation_of(api); }
  // Is each request one call that streams tokens? No other has a rate of them.
  [[nodiscard]] bool generates() const { return operation() == Operation::generation; }

  // Did its requests come for as long as it was left running, with no set end?
  [[nodiscard]] bool continuous() const { return every_ms || route; }
  [[nodiscard]] bool knows(std::string_view name) const;
  void forget(std::string_view name);
  // Every field by its name, and null where it is unknown.
  [[nodiscard]] std::vector<std::pair<std::string_view, Value>> values() const;

  [[nodiscard]] std::optional<Budget> parsed_budget() const;  // Throws Error.
  [[nodiscard]] bool has_tasks() const { return tool_time_ms || think_time_ms; }
  [[nodiscard]] bool open_loop() const { return rate || trace; }
  [[nodiscard]] std::int64_t virtual_users() const {
    return open_loop() ? 1 : concurrency.value_or(1);
  }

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
    visit("provider", self.provider);
    visit("reasoning", self.reasoning);
    visit("http", self.http);
    visit("stream", self.stream);
    visit("arrivals", self.arrivals);
    visit("input_lengths", self.input_lengths);
    visit("output_lengths", self.output_lengths);
    visit("cache_share", self.cache_share);
    visit("idle_ms", self.idle_ms);
    visit("prompts", self.prompts);
    visit("prompt_column", self.prompt_column);
    visit("prompt_count", self.prompt_count);
    visit("trace", self.trace);
    visit("speed", self.speed);
    visit("window_from_ms", self.window_from_ms);
    visit("window_to_ms", self.window_to_ms);
    visit("steps", self.steps);
    visit("turns", self.turns);
    visit("step_tokens", self.step_tokens);
    visit("tool_messages", self.tool_messages);
    visit("max_tasks", self.max_tasks);
    visit("tool_time_ms", self.tool_time_ms);
    visit("think_time_ms", self.think_time_ms);
    visit("rpm", self.rpm);
    visit("tpm", self.tpm);
    visit("interleaved", self.interleaved);
    visit("series", self.series);
    visit("capacity_role", self.capacity_role);
    visit("purpose", self.purpose);
    visit("stop_on_fail", self.stop_on_fail);
    visit("hosted", self.hosted);
    visit("engine", self.engine);
    visit("quality", self.quality);
    visit("input_price", self.input_price);
    visit("output_price", self.output_price);
    visit("every_ms", self.every_ms);
    visit("imported", self.imported);
    visit("undated", self.undated);
    visit("sampled", self.sampled);
    visit("route", self.route);
    visit("ranks", self.ranks);
    visit("scheduled", self.scheduled);
    visit("min_period_ms", self.min_period_ms);
    visit("stages", self.stages);
    visit("audio", self.audio);
    visit("voice", self.voice);
    visit("turn_detection", self.turn_detection);
    visit("turn_silence_ms", self.turn_silence_ms);
    visit("batch_size", self.batch_size);
    visit("images", self.images);
    visit("image_size", self.image_size);
    visit("speaks", self.speaks);
    visit("default_cap", self.default_cap);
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

// What unmeasured requests showed, with no load of ours on the server.
struct Probes {
  std::optional<double> listing_ms;        // the quickest answer to a request that runs no model
  std::optional<double> streamed_ttft_ms;  // for a run that does not stream
  std::optional<double> cold_ttft_ms, warm_ttft_ms;  // before and after priming
  std::optional<double> spent_usd;
  std::optional<double> cold_start_ms;  // what calibration's first request waited for the model
  std::optional<double> metrics_queue_ms, metrics_prefill_ms;  // means, from the engine's /metrics
  std::optional<double> reported_duration_ms;                  // of an undated import

  bool operator==(const Probes&) const = default;

  static void fields(auto& self, auto&& visit) {
    visit("listing_ms", self.listing_ms);
    visit("streamed_ttft_ms", self.streamed_ttft_ms);
    visit("cold_ttft_ms", self.cold_ttft_ms);
    visit("warm_ttft_ms", self.warm_ttft_ms);
    visit("spent_usd", self.spent_usd);
    visit("cold_start_ms", self.cold_start_ms);
    visit("metrics_queue_ms", self.metrics_queue_ms);
    visit("metrics_prefill_ms", self.metrics_prefill_ms);
    visit("reported_duration_ms", self.reported_duration_ms);
  }
};

// The filter and group by which a report chose the requests of one of its results.
struct Slice {
  std::vector<std::pair<std::string, Value>> keys;
  std::string label;  // the keys in words
  std::vector<std::string> runs;
  std::vector<std::string> mixed;  // the conditions in which its requests differ
  bool whole = false;              // it is all of one stored result, and no more
  bool planned = false;            // every result that it draws on was planned()

  bool operator==(const Slice&) const = default;
};

// One result of a run, less its records.
struct ResultInfo {
  std::int64_t index = 0;
  Conditions conditions;
  Probes probes;
  std::vector<Warning> notes;  // what calibration found
  StopReason ending = StopReason::unfinished;
  std::optional<Slice> slice;  // never stored

  // Was the number of requests fixed before any was seen? Whoever pressed Ctrl-C was watching the
  // figures, which counts as repeated testing too.
  [[nodiscard]] bool planned() const {
    return slice ? slice->planned
                 : conditions.stop == StopRule::fixed && ending == StopReason::limit &&
                       !conditions.continuous();
  }
  // A watch or a gateway has no end to reach.
  [[nodiscard]] bool ended_early() const {
    return !conditions.continuous() && ending != StopReason::limit &&
           ending != StopReason::decided && ending != StopReason::undecidable;
  }
  // Are these all the requests of a load that tokenpace itself applied?
  [[nodiscard]] bool is_own_load() const {
    return !conditions.imported && !conditions.continuous() && (!slice || slice->whole);
  }

  bool operator==(const ResultInfo&) const = default;
};

using Tags = std::map<std::string, std::string>;

struct Run {
  std::string id;
  std::string source;
  WallTime started_at;
  Tags tags;
  std::optional<std::string> command;  // that made it, less any secret

  bool operator==(const Run&) const = default;
};

std::string to_json(const Conditions& conditions);
std::string to_json(const std::vector<Warning>& warnings);
std::string to_json(const Tags& tags);

Conditions conditions_in(const Json& json);
std::vector<Warning> warnings_in(const Json& json);
Tags tags_in(const Json& json);

}  // namespace tokenpace::inline model
