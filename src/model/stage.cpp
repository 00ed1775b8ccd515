#include "model/stage.h"

#include <utility>

#include "base/json.h"
#include "base/json_writer.h"
#include "model/api.h"

namespace tokenpace::inline model {

Stage stage_of(const Record& call, std::string name, double start_ms) {
  Stage stage;
  stage.kind = call.api == name_of(Api::http) ? Stage::Kind::tool : Stage::Kind::model;
  stage.name = std::move(name);
  stage.start_ms = start_ms;
  stage.ms = call.total_ms.value_or(call.duration_ms.value_or(0));
  stage.queue_ms = call.server_queue_ms;
  stage.gateway_queue_ms = call.gateway_queue_ms;
  stage.ttft_ms = call.ttft_ms;
  if (call.ttfo_ms > call.ttft_ms) stage.ttfo_ms = call.ttfo_ms;
  stage.status = call.status;
  stage.api = call.api;
  stage.input_tokens = call.input_tokens;
  stage.cached_tokens = call.cached_tokens;
  stage.output_tokens = call.output_tokens;
  if (call.reasoning_tokens > 0) stage.reasoning_tokens = call.reasoning_tokens;
  stage.batch_size = call.batch_size;
  stage.input_characters = call.input_characters;
  stage.rtt_ms = call.rtt_ms;
  if (call.connect_ms)
    stage.setup_ms = call.dns_ms.value_or(0) + *call.connect_ms + call.tls_ms.value_or(0);
  stage.prefill_ms = call.server_prefill_ms;
  stage.tpot_ms = call.tpot_ms;
  stage.leading_silence_ms = call.leading_silence_ms;
  stage.input_audio_ms = call.input_audio_ms;
  stage.output_audio_ms = call.output_audio_ms;
  return stage;
}

std::string stages_text(std::span<const Stage> stages) {
  std::string out;
  JsonWriter json(out);
  json.begin_array();
  for (const Stage& stage : stages) {
    json.begin_object();
    Stage::fields(stage, [&](std::string_view name, const auto& field) {
      if constexpr (requires { field.has_value(); } ||
                    std::is_same_v<decltype(field), const bool&>) {
        if (!field) return;
      }
      json.field(name, field);
    });
    json.end_object();
  }
  json.end_array();
  return out;
}

std::vector<Stage> parse_stages(std::string_view text) {
  thread_local JsonParser parser;
  std::vector<Stage> stages;
  parser.parse(text).for_each_item([&](Json item) {
    Stage& stage = stages.emplace_back();
    // Most fields are absent, so it is quicker to go by those that are there.
    item.for_each_member([&](std::string_view member, Json value) {
      Stage::fields(stage, [&](std::string_view name, auto& field) {
        if (name == member) from_value(value.value(), field);
      });
    });
    for (std::optional<std::int64_t>* earlier : {&stage.parent, &stage.repeats}) {
      if (*earlier < 0 || *earlier >= std::ssize(stages) - 1) earlier->reset();
    }
  });
  return stages;
}

}  // namespace tokenpace::inline model
