#pragma once
// A named part of what one user waits for: a call in a pipeline's turn, a step of an agent's task.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/record.h"

namespace tokenpace::inline model {

// docs/reference/output.md describes the fields.
struct Stage {
  enum class Kind : std::uint8_t { model, tool, span };

  Kind kind = Kind::model;
  std::string name;
  double start_ms = 0, ms = 0;  // from the task's start
  std::optional<double> queue_ms, gateway_queue_ms, ttft_ms;
  std::optional<Status> status;
  std::optional<std::int64_t> request;

  // From its start until it gave what came next its input: a text model's first sentence, or the
  // first audible sound. Absent where that was its end.
  std::optional<double> handoff_ms;
  bool background = false;             // the wait was not for it, as for a second sentence's speech
  std::optional<std::int64_t> parent;  // the place of an earlier stage that it is a part of
  std::optional<std::int64_t> repeats;  // that of an earlier one with the same name and input

  // Of a call, as in its record.
  std::optional<std::string> api;
  std::optional<std::int64_t> input_tokens, cached_tokens, output_tokens, batch_size;
  std::optional<std::int64_t> input_characters, reasoning_tokens;
  std::optional<double> ttfo_ms;  // where it is later than ttft_ms
  std::optional<double> rtt_ms, setup_ms, prefill_ms, tpot_ms;
  std::optional<double> leading_silence_ms, input_audio_ms, output_audio_ms;

  [[nodiscard]] double handed_off_at() const { return start_ms + handoff_ms.value_or(ms); }

  bool operator==(const Stage&) const = default;

  static void fields(auto& self, auto&& visit) {
    visit("kind", self.kind);
    visit("name", self.name);
    visit("start_ms", self.start_ms);
    visit("ms", self.ms);
    visit("queue_ms", self.queue_ms);
    visit("gateway_queue_ms", self.gateway_queue_ms);
    visit("ttft_ms", self.ttft_ms);
    visit("status", self.status);
    visit("request", self.request);
    visit("handoff_ms", self.handoff_ms);
    visit("background", self.background);
    visit("parent", self.parent);
    visit("repeats", self.repeats);
    visit("api", self.api);
    visit("input_tokens", self.input_tokens);
    visit("cached_tokens", self.cached_tokens);
    visit("output_tokens", self.output_tokens);
    visit("batch_size", self.batch_size);
    visit("input_characters", self.input_characters);
    visit("rtt_ms", self.rtt_ms);
    visit("setup_ms", self.setup_ms);
    visit("prefill_ms", self.prefill_ms);
    visit("tpot_ms", self.tpot_ms);
    visit("leading_silence_ms", self.leading_silence_ms);
    visit("input_audio_ms", self.input_audio_ms);
    visit("output_audio_ms", self.output_audio_ms);
    visit("ttfo_ms", self.ttfo_ms);
    visit("reasoning_tokens", self.reasoning_tokens);
  }
};

constexpr std::array<std::string_view, 3> names_of(Stage::Kind /*tag*/) {
  return {"model", "tool", "span"};
}

// What the time in no stage is called.
constexpr std::string_view untimed_stage = "(untimed)";

// The stage of a call that began `start_ms` into its task.
Stage stage_of(const Record& call, std::string name, double start_ms);

// As a record keeps them: a JSON array, without the fields that have no value.
std::string stages_text(std::span<const Stage> stages);
std::vector<Stage> parse_stages(std::string_view text);  // empty where it is not one

}  // namespace tokenpace::inline model
