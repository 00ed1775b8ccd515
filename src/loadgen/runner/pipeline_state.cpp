#include "loadgen/runner/pipeline_state.h"

#include <fmt/format.h>

#include "base/digest.h"
#include "llm/client/request.h"
#include "loadgen/pipeline/client.h"
#include "loadgen/runner/preparation.h"
#include "loadgen/runner/turn_size.h"

namespace tokenpace::loadgen {

std::string PipelineState::fingerprint() const {
  Digest digest;
  digest.add(
      fmt::format("{} {} {}", layout.text(), layout.passages.value_or(0), layout.by_sentence));
  for (std::size_t place = 0; place < stages.size(); ++place) {
    const Target& target = stages[place].target();
    const HttpService service = target.service.value_or(HttpService{});
    for (const auto& part :
         {layout.stages[place].system, target.model, target.voice, target.reasoning})
      digest.add(part.value_or(""));
    digest.add(fmt::format("{} {} {}", name_of(target.api), service.body, service.output));
  }
  return digest.id();
}

BenchmarkSpec stage_spec(const BenchmarkSpec& spec, std::size_t place) {
  const StageState& stage = spec.target_state->pipeline->stages.at(place);
  const Target& target = stage.target();
  const Operation operation = operation_of(target.api);
  BenchmarkSpec alone = spec;
  alone.target_state = stage.target_state.get();
  alone.grade = nullptr;
  alone.workload.prompts = nullptr;

  Conditions& conditions = alone.conditions;
  conditions.target = target.name;
  conditions.api = name_of(target.api);
  conditions.provider = target.provider;
  conditions.reasoning = target.reasoning;
  conditions.simulated = stage.target_state->simulated;
  conditions.hosted = target.hosted;
  conditions.rpm = target.limits.rpm;
  conditions.tpm = target.limits.tpm;
  conditions.speaks = operation == Operation::speech;
  conditions.stages = conditions.prompts = conditions.prompt_column = std::nullopt;
  conditions.prompt_count.reset();
  if (conditions.cache_mode == "natural") conditions.cache_mode = "cold";
  if (!conditions.speaks) conditions.voice.reset();
  if (operation != Operation::transcription) {
    conditions.audio.reset();
    alone.workload.clips = nullptr;
  }

  constexpr std::int64_t short_prompt = 64, short_sentence = 8;
  std::int64_t input = conditions.speaks ? short_sentence : short_prompt;
  if (stage.typical_input)
    input = stage.input_tokens.value_or(llm::size_of(target, *stage.typical_input).likely.input);
  alone.workload.input = Lengths::exactly(std::max<std::int64_t>(input, 1));
  conditions.input_tokens.reset();
  if (operation == Operation::generation) {
    conditions.input_tokens = input;
  } else {
    conditions.output_tokens.reset();
    alone.workload.chat = stage.typical_input;
    if (stage.typical_input && !stage.typical_input->documents.empty())
      conditions.batch_size = std::ssize(stage.typical_input->documents);
  }
  return alone;
}

pipeline::TurnPlan turn_plan(const BenchmarkSpec& spec) {
  const PipelineState& state = *spec.target_state->pipeline;
  pipeline::TurnPlan plan{.layout = state.layout, .speech_calls = speech_calls_of(spec)};
  if (spec.conditions.cache_mode == "natural") plan.salt = pipeline::Salt::none;
  if (spec.conditions.cache_mode == "warm") {
    plan.salt = pipeline::Salt::after_system;
    plan.cache_key = "tokenpace-turn";
  }
  for (std::size_t place = 0; place < state.stages.size(); ++place) {
    BenchmarkSpec alone = stage_spec(spec, place);
    const TargetState& stage = *alone.target_state;
    llm::CallSettings call = call_settings_for(alone);
    call.quickest_upload = nullptr;  // the user waits for that too
    plan.stages.push_back({.route = stage.route,
                           .call = std::move(call),
                           .render =
                               [&stage](const Chat& chat) {
                                 return net::render(stage.route,
                                                    llm::http_request(stage.target, chat));
                               },
                           .price = stage.target.price,
                           .hosted = stage.target.hosted,
                           .reasoning_allowance = alone.allowance(),
                           .unmarked_reasoning = state.stages[place].unmarked_reasoning});
  }
  return plan;
}

void send_turns(llm::CallSettings& call, const BenchmarkSpec& spec,
                std::optional<pipeline::TurnPlan> plan) {
  call.client = [spec, fixed = std::move(plan)](net::Loop& loop, const net::Route& /*route*/,
                                                const net::PoolOptions& options) {
    return pipeline::make_client(fixed ? *fixed : turn_plan(spec), loop, options);
  };
}

void describe_pipeline(Conditions& conditions, const PipelineState& state) {
  const pipeline::Layout& layout = state.layout;
  conditions.api = pipeline_api;
  conditions.stages = layout.text();
  conditions.speaks = layout.speaks();
  conditions.cache_share.reset();
  conditions.voice = layout.speaks() ? state.stages.back().target().voice : std::nullopt;
  conditions.input_tokens.reset();
  conditions.input_price = conditions.output_price = std::nullopt;
  if (!layout.last(Operation::generation)) conditions.output_tokens.reset();
  for (const StageState& stage : state.stages) {
    conditions.simulated = conditions.simulated || stage.target_state->simulated;
    if (const auto& proxy = stage.target_state->route.proxy)
      conditions.proxy = proxy->host_and_port();
  }
}

}  // namespace tokenpace::loadgen
