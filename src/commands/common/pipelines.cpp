#include "commands/common/pipelines.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/lists.h"
#include "commands/common/call_kinds.h"
#include "llm/dialect/http_service/http_service.h"
#include "loadgen/runner/pipeline_state.h"
#include "loadgen/runner/turn_size.h"

namespace tokenpace::inline commands {
namespace {

using FlagsGiven = std::initializer_list<std::pair<std::string_view, bool>>;

void refuse_for(std::string_view pipeline, FlagsGiven flags, std::string_view why,
                const std::string& fix) {
  for (const auto& [flag, given] : flags) {
    if (given)
      throw Error(fmt::format("{} cannot go with the pipeline {}: {}.", flag, pipeline, why), fix);
  }
}

std::int64_t count_users_of(const std::string& stage, const std::vector<std::string>& names,
                            const config::Config& config) {
  std::int64_t users = std::ranges::count(names, stage);
  for (const std::string& name : names) {
    const auto found = config.pipelines.find(name);
    if (found == config.pipelines.end()) continue;
    for (const auto& step : found->second.steps) users += std::ranges::count(step, stage);
  }
  return users;
}

pipeline::StageLayout layout_of(const Target& target, const std::string& name, std::size_t step,
                                const config::PipelineSettings& settings) {
  pipeline::StageLayout stage{
      .name = target.name, .operation = operation_of(target.api), .step = step};
  if (stage.operation == Operation::generation) stage.system = settings.system;
  if (const auto own = settings.systems.find(name); own != settings.systems.end())
    stage.system = own->second;
  if (!target.service) return stage;
  stage.takes_embedding = llm::http_service::takes(target, "embedding");
  stage.takes_passages = llm::http_service::takes(target, "documents");
  stage.gives_output = !target.service->output.empty();
  return stage;
}

void check_settings(const std::string& name, const config::PipelineSettings& settings,
                    const pipeline::Layout& layout) {
  try {
    pipeline::check_layout(layout);
    if (settings.system && !layout.last(Operation::generation))
      throw Error("system is set, and no stage is a text model.", "Leave it out.");
    if (settings.by_sentence && !layout.speaks())
      throw Error("speak is set, and no stage is speech.", "Leave it out.");
  } catch (const Error& error) {
    throw Error(fmt::format("{}: in the pipeline {}, {}", settings.origin, name, error.what()),
                error.fix());
  }
}

// What stands for the whole pipeline wherever a target is expected. It is sent nothing itself.
Target target_for(const std::string& name, const loadgen::PipelineState& state,
                  const TargetOptions& options) {
  Target whole{
      .name = name, .url = state.stages.front().target().url, .region = options.settings.region};
  bool any_priced = false;
  bool any_unknown = false;
  for (const loadgen::StageState& stage : state.stages) {
    const Target& target = stage.target();
    whole.hosted = whole.hosted || target.hosted;
    append_all(whole.secrets, target.secrets);
    any_priced = any_priced || target.price;
    any_unknown = any_unknown || (target.hosted && !target.price);
    if (operation_of(target.api) != Operation::generation) continue;
    whole.url = target.url;
    whole.api = target.api;
    whole.reasoning = target.reasoning;
  }
  // It has no rates of its own: the size of a turn comes with the cost of its calls.
  if (any_priced && !any_unknown) whole.price = Price{};
  return whole;
}

void refuse_unmeasured_turn_clauses(const loadgen::BenchmarkSpec& spec) {
  const pipeline::Layout& layout = spec.target_state->pipeline->layout;
  for (const Clause& clause : spec.conditions.parsed_budget().value_or(Budget{}).clauses) {
    const Metric metric = clause.metric;
    const bool of_tokens = metric == Metric::tpot || metric == Metric::tps || metric == Metric::gap;
    refuse_for(
        spec.target_state->target.name,
        {{fmt::format("the budget's {} clause", name_of(metric)),
          of_tokens ? !layout.answers_in_text() : metric == Metric::stall && !layout.speaks()}},
        of_tokens ? "it does not end in a text model" : "it does not speak",
        layout.speaks() ? "Use --budget voice-turn, or bound ttfo, stall or total."
                        : "Bound ttfo or total, as in --budget ttfo=1s.");
  }
}

void check_stage_prices(const loadgen::BenchmarkSpec& spec) {
  const auto sizes = loadgen::turn_size(spec, loadgen::usual_turn(spec), loadgen::Guess::likely);
  for (std::size_t place = 0; place < sizes.size(); ++place) {
    const Target& target = spec.target_state->pipeline->stages[place].target();
    if (target.price ? covers(*target.price, sizes[place].each) : !target.hosted) continue;
    throw Error(fmt::format("--max-cost cannot be kept: the stage {} has no price{}.", target.name,
                            target.price ? " for what it is billed by" : ""),
                "Give its target one in tokenpace.toml, such as price = { per_request = 0 } for a "
                "service that is free, or a list with --prices.");
  }
  if (spec.target_state->target.price) return;
  throw Error(fmt::format("--max-cost cannot be kept: no stage of {} has a price.",
                          spec.target_state->target.name),
              "Give their targets prices in tokenpace.toml, or a list with --prices.");
}

}  // namespace

OpenTarget open_pipeline(const std::string& name, const std::vector<std::string>& names,
                         const config::Config& config, const TargetOptions& options,
                         const TargetOpener& open_stage) {
  const config::PipelineSettings& settings = config.pipelines.at(name);
  const config::TargetSettings& flags = options.settings;
  refuse_for(name,
             {{"--api", flags.api.has_value()},
              {"--api-key-env", flags.api_key_env.has_value()},
              {"--header", !flags.headers.empty()},
              {"--price", flags.price.has_value()},
              {"--rpm", flags.rpm.has_value()},
              {"--tpm", flags.tpm.has_value()}},
             "it does not say which stage it is for",
             "Set it in that stage's target, in tokenpace.toml.");

  OpenTarget whole;
  auto state = std::make_shared<loadgen::PipelineState>();
  pipeline::Layout& layout = state->layout;
  layout.passages = settings.passages;
  layout.by_sentence = settings.by_sentence.value_or(true);
  std::vector<std::string> stage_names;
  std::size_t step = 0;
  const auto open = [&](std::size_t place, config::TargetSettings own_flags) {
    TargetOptions own = options;
    own.settings = std::move(own_flags);
    own.settings.region = flags.region;
    OpenTarget stage = open_stage(stage_names[place], own);
    stage.target_state->simulated = stage.simulator != nullptr;
    // The simulated search stands for a vector database too.
    std::optional<HttpService>& service = stage.target_state->target.service;
    if (const auto embeds = layout.last(Operation::embeddings);
        stage.simulator && service && embeds && layout.stages[*embeds].step < step)
      service->body = R"({"query":{text},"vector":{embedding}})";
    state->stages[place].target_state = std::move(stage.target_state);
    whole.stage_simulators[place] = std::move(stage.simulator);
  };
  for (; step < settings.steps.size(); ++step) {
    for (const std::string& stage : settings.steps[step]) {
      stage_names.push_back(stage);
      whole.stage_simulators.emplace_back();
      state->stages.push_back({.sharers = count_users_of(stage, names, config)});
      open(stage_names.size() - 1, {});
      layout.stages.push_back(layout_of(state->stages.back().target(), stage, step, settings));
    }
  }
  check_settings(name, settings, layout);

  // Only once a stage has been opened is it known what kind of call it is.
  const auto model = layout.last(Operation::generation);
  const bool for_model = flags.model || flags.reasoning || !flags.extra_bodies.empty();
  refuse_for(name, {{"--model, --reasoning or --extra-body", for_model && !model}},
             "it has no text model", "Set it in the stage's target, in tokenpace.toml.");
  refuse_for(name, {{"--voice", flags.voice && !layout.speaks()}}, "it does not speak",
             "Leave it out.");
  if (for_model) {
    open(*model,
         {.model = flags.model, .reasoning = flags.reasoning, .extra_bodies = flags.extra_bodies});
  }
  if (flags.voice) open(stage_names.size() - 1, {.voice = flags.voice});

  whole.target_state = std::make_unique<loadgen::TargetState>(
      target_for(name, *state, options), state->stages.front().target_state->route);
  whole.target_state->target.quality = settings.quality;
  whole.target_state->pipeline = std::move(state);
  return whole;
}

void fit_to_pipeline(loadgen::BenchmarkSpec& spec, const BenchOptions& options) {
  const loadgen::PipelineState& state = *spec.target_state->pipeline;
  const std::string& name = spec.target_state->target.name;
  const Conditions& given = options.conditions;
  const auto& prompts = spec.workload.prompts;
  refuse_for(
      name,
      {{"--input-tokens", !options.input_tokens.empty()},
       {"--cache-share", given.cache_share.has_value()},
       {"--batch-size", !options.batch_size.empty()},
       {"--dimensions", options.dimensions.has_value()},
       {"--images", given.images.has_value()},
       {"--trace", options.trace.has_value()}},
      "each stage's input is the real output of those before it",
      "Leave it out. Set system and passages in the pipeline, or give --prompts or --audio.");
  refuse_for(name,
             {{"--steps", given.steps.has_value()},
              {"--turns", given.turns.has_value()},
              {"a file of conversations", prompts && prompts->conversations}},
             "each of its turns stands alone", "Leave it out. --requests counts turns.");
  refuse_for(name,
             {{"a prompt with tools or an image",
               prompts && (prompts->first_media || prompts->first_tool)}},
             "its stages hand on text", "Remove those prompts.");
  refuse_for(name, {{"--prompts", prompts && state.layout.listens()}}, "its questions are spoken",
             "Give recordings with --audio.");
  refuse_for(name,
             {{"--output-tokens",
               spec.workload.output_chosen && !state.layout.last(Operation::generation)}},
             "it has no text model", "Leave it out.");
  refuse_for(name, {{"--audio", options.audio && !state.layout.listens()}},
             "it does not begin with a transcription", "Give its questions with --prompts.");
  refuse_for(name, {{"--sample-rate", options.sample_rate.has_value()}},
             "it does not say which stage it is for",
             "Set sample_rate in the speech stage's target.");
  refuse_unmeasured_turn_clauses(spec);
  loadgen::describe_pipeline(spec.conditions, state);
  if (state.layout.listens()) {
    // Only a simulator can make words of a made-up sound.
    const bool simulated =
        std::exchange(spec.conditions.simulated, state.stages.front().target_state->simulated);
    require_audio(spec);
    spec.conditions.simulated = simulated;
  }
  loadgen::keep_stage_quotas(spec);
  if (options.max_cost) check_stage_prices(spec);
}

}  // namespace tokenpace::inline commands
