#pragma once
// The simulator's settings, built-in profiles and faults.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "model/api.h"

namespace tokenpace::sim {

enum class ReasoningStyle : std::uint8_t { field, tags, hidden };
constexpr std::array<std::string_view, 3> names_of(ReasoningStyle /*tag*/) {
  return {"field", "tags", "hidden"};
}

// docs/reference/sim.md says what each does.
enum class Fault : std::uint8_t {
  http_error,
  rate_limit,
  error_first,
  error_midway,
  empty,
  truncate,
  reset,
  hang,
  short_output,
  no_usage,
  bad_counts,
  buffer,
  split,
  odd_framing,
  huge_event,
  not_json,
  close,
  reject_ignore_eos,
  reject_stream_options,
  reject_max_tokens,
  reject_max_completion_tokens,
  no_models,
  busy,
  no_credit,
  silent_audio,
  wrong_audio_format,
};
constexpr std::array<std::string_view, 26> names_of(Fault /*tag*/) {
  return {"http-error",
          "rate-limit",
          "error-first",
          "error-midway",
          "empty",
          "truncate",
          "reset",
          "hang",
          "short",
          "no-usage",
          "bad-counts",
          "buffer",
          "split",
          "odd-framing",
          "huge-event",
          "not-json",
          "close",
          "reject-ignore-eos",
          "reject-stream-options",
          "reject-max-tokens",
          "reject-max-completion-tokens",
          "no-models",
          "busy",
          "no-credit",
          "silent-audio",
          "wrong-audio-format"};
}

struct Settings {
  std::string model = "sim/fast";
  Api api = Api::openai_chat;  // the one that its built-in target speaks; it serves them all
  Duration round_trip{};
  Duration base_delay{};
  Duration prefill_per_token{};
  Duration tpot{};
  double jitter = 0;          // the sigma of a lognormal factor, median 1
  double batch_slowdown = 0;  // the share by which each other running request slows a token

  std::int64_t slots = 0;  // 0 is no limit
  std::optional<std::int64_t> max_queue;
  std::int64_t context = 1'000'000;
  bool prefix_cache = true;
  std::int64_t least_cached = 0;
  Duration cold_start{};
  std::optional<Duration> unload_after;

  std::int64_t reasoning_tokens = 0;
  ReasoningStyle reasoning_style = ReasoningStyle::field;
  std::int64_t tokens_per_event = 1;
  bool report_timings = false;
  std::int64_t tool_calls = 1;  // one after another, before it answers a request that has tools
  std::int64_t sentence_tokens = 16;
  std::int64_t passages = 5;

  Duration wait_per_character{};  // before speech begins
  Duration sound_per_character = 60ms;
  Duration leading_silence{};
  Duration audio_chunk = 100ms;
  double speech_speed = 4;  // seconds of sound that it makes in a second
  bool beta_events = false;

  double stall_share = 0;
  Duration stall = 1500ms;
  std::int64_t stall_after_tokens = 0;
  // By the clock, from the first request.
  Duration freeze{};
  Duration freeze_every = 15s;
  std::optional<Duration> slow_after;
  double slow_by = 10;
  std::map<Fault, double> faults;  // the share of requests that each strikes

  std::optional<std::string> api_key;
  std::optional<std::int64_t> rpm, tpm;  // in each quota_window
  Duration quota_window = 1min;
  std::uint64_t seed = 1;
};

// How a target calls the search service, and where its passages are.
constexpr std::string_view search_path = "/search", search_body = R"({"query":"{text}"})",
                           search_output = "/passages";

// "fast" or "sim/fast". Throws Error.
Settings profile(std::string_view name);
// "truncate" or "truncate=10%". Throws Error.
void add_fault(Settings& settings, std::string_view text);

}  // namespace tokenpace::sim
