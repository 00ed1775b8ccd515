#include "commands/common/call_kinds.h"

#include <fmt/format.h>

#include <algorithm>

#include "audio/file.h"
#include "llm/dialect/dialect.h"
#include "llm/dialect/http_service/http_service.h"
#include "loadgen/runner/call_inputs.h"
#include "loadgen/workload/image.h"
#include "model/budget.h"

namespace tokenpace::inline commands {
namespace {

using loadgen::BenchmarkSpec;

std::string kind_of(const Target& target) {
  return fmt::format("{}, whose API is {}", target.name, name_of(target.api));
}

bool service_takes(const Target& target, std::string_view name) {
  return target.api == Api::http && llm::http_service::takes(target, name);
}

void refuse_unused_flags(const BenchmarkSpec& spec, const BenchOptions& options) {
  const Target& target = spec.target_state->target;
  const Operation operation = operation_of(target.api);
  const Conditions& given = options.conditions;
  const config::TargetSettings& settings = options.target.settings;
  const bool generates = operation == Operation::generation;
  const bool is_session = operation == Operation::realtime;
  const bool converses = generates || is_session;
  const bool transcribes = operation == Operation::transcription;
  const bool speaks = operation == Operation::speech;
  const bool is_service = operation == Operation::service;
  const bool has_documents = operation == Operation::rerank || service_takes(target, "documents");
  const bool takes_text = is_service ? service_takes(target, "text") : !transcribes && !is_session;
  const bool warm = std::ranges::count(options.cache, "warm") > 0;
  struct Use {
    std::string_view flag;
    bool given, applies;
  };
  for (const auto& [flag, is_given, applies] : std::initializer_list<Use>{
           {"--audio", options.audio.has_value(), transcribes || is_session},
           {"--voice", settings.voice.has_value(), speaks || is_session},
           {"--sample-rate", options.sample_rate.has_value(), speaks},
           {"--batch-size", !options.batch_size.empty(),
            has_documents || operation == Operation::embeddings},
           {"--dimensions", options.dimensions.has_value(), service_takes(target, "embedding")},
           {"--images", given.images.has_value(),
            generates && llm::dialect_of(target.api).has_messages},
           {"--input-tokens", !options.input_tokens.empty(), takes_text || has_documents},
           {"--prompts", options.prompts.has_value(), takes_text},
           {"--output-tokens", !options.output_tokens.empty(), converses},
           {"--reasoning-allowance", options.reasoning_allowance.has_value(), converses},
           {"--cache", !options.cache.empty(), !transcribes && !is_service && !is_session},
           {"--cache warm", warm, generates},
           {"--connections", !options.connections.empty(), !is_session},
           {"--http 2", options.target.http == "2", !is_session},
           {"--step-tokens", given.step_tokens.has_value(), !is_session},
           {"--no-stream", options.no_stream, generates || transcribes},
           {"--trace", options.trace.has_value(), generates},
           {"--steps", given.steps.has_value(), generates},
           {"--turns", given.turns.has_value(), converses},
           {"a file of conversations", spec.conditions.has_tasks(), converses},
           {"--eval", options.eval.has_value(), generates}}) {
    if (!is_given || applies) continue;
    throw Error(fmt::format("{} has no meaning for {}.", flag, kind_of(target)),
                "Leave it out. If the target is of another kind, name that with --api.");
  }
}

void refuse_unmeasured_clauses(const BenchmarkSpec& spec) {
  const Target& target = spec.target_state->target;
  const Operation operation = operation_of(target.api);
  if (!spec.conditions.budget) return;
  const bool speaks = operation == Operation::speech || operation == Operation::realtime;
  const bool generates = operation == Operation::generation;
  for (const Clause& clause : parse_budget(*spec.conditions.budget).clauses) {
    const Metric metric = clause.metric;
    const bool of_tokens = metric == Metric::tpot || metric == Metric::tps || metric == Metric::gap;
    if (metric == Metric::stall ? speaks : generates || !of_tokens) continue;
    throw Error(fmt::format("the budget's {} clause cannot be measured for {}.", name_of(metric),
                            kind_of(target)),
                generates ? "That is for speech. For a pause in a stream of text, write gap."
                          : fmt::format("Bound ttfo or total{}, as in --budget ttfo=300ms.",
                                        speaks ? ", or stall" : ""));
  }
}

// A question, a sentence to be spoken, and a first search's passages to be ranked.
void size_plain_call(BenchmarkSpec& spec, const BenchOptions& options) {
  constexpr std::int64_t question_tokens = 32, sentence_tokens = 16, passage_tokens = 128,
                         passages = 20;
  const Target& target = spec.target_state->target;
  Conditions& conditions = spec.conditions;
  loadgen::Workload& workload = spec.workload;
  conditions.output_tokens.reset();
  workload.sends_documents = target.api == Api::rerank || service_takes(target, "documents");
  if (workload.sends_documents) conditions.batch_size = conditions.batch_size.value_or(passages);
  if (target.api == Api::openai_embeddings)
    conditions.batch_size = conditions.batch_size.value_or(1);
  if (options.input_tokens.empty()) {
    const std::int64_t one = target.api == Api::openai_speech ? sentence_tokens : question_tokens;
    workload.input = loadgen::Lengths::exactly(workload.sends_documents ? passage_tokens : one);
    if (conditions.input_tokens) conditions.input_tokens = workload.input.median();
  }
  const bool has_text = target.api == Api::http
                            ? workload.sends_documents || service_takes(target, "text")
                            : target.api != Api::openai_transcriptions;
  if (!has_text) conditions.input_tokens.reset();
  if (conditions.batch_size.value_or(1) * workload.input.longest() >
      loadgen::Lengths::most_tokens) {
    throw Error("--batch-size times --input-tokens is over 10M tokens for one request.",
                "Lower one of them.");
  }
  workload.dimensions = options.dimensions.value_or(0);
  if (service_takes(target, "embedding") && !options.dimensions) {
    throw Error(
        fmt::format("{} is sent an embedding, and no stage comes before it to make one.",
                    target.name),
        "Give the length of a made-up one, as in --dimensions 384, or measure its pipeline.");
  }
}

void size_images(Conditions& conditions) {
  constexpr std::int64_t most_pixels = 200'000'000;
  const auto size =
      loadgen::parse_image_size(conditions.image_size.value_or(loadgen::ImageSize().text()));
  conditions.image_size = size.text();
  if (conditions.images.value_or(0) * size.width * size.height <= most_pixels) return;
  throw Error("the images of one prompt would have over 200 million pixels.",
              "Lower --images or --image-size.");
}

}  // namespace

void require_audio(BenchmarkSpec& spec) {
  if (spec.workload.clips) return;
  if (!spec.conditions.simulated) {
    throw Error(fmt::format("{} needs speech to listen to.", spec.conditions.target),
                "Give a WAV file of what a caller says, or a folder of them, with --audio.");
  }
  spec.workload.clips =
      std::make_shared<loadgen::Clips>(1, std::make_shared<audio::Clip>(audio::made_up_speech()));
  spec.conditions.audio = "a made-up sound";
}

void fit_to_kind(BenchmarkSpec& spec, const BenchOptions& options) {
  Conditions& conditions = spec.conditions;
  const Operation operation = conditions.operation();
  if (operation == Operation::pipeline) return;
  refuse_unused_flags(spec, options);
  refuse_unmeasured_clauses(spec);
  if (conditions.images) size_images(conditions);
  if (loadgen::is_plain_call(operation)) size_plain_call(spec, options);
  if (operation == Operation::transcription || operation == Operation::realtime) {
    require_audio(spec);
    conditions.input_tokens.reset();
  }
  Target& target = spec.target_state->target;
  if (options.sample_rate) target.sample_rate = static_cast<int>(*options.sample_rate);
  conditions.speaks = operation == Operation::speech || operation == Operation::realtime;
  if (conditions.speaks) conditions.voice = target.voice;
  if (operation != Operation::realtime) return;
  conditions.turn_detection = target.turn_detection;
  conditions.turn_silence_ms = target.turn_silence_ms;
  conditions.step_tokens.reset();
  conditions.cache_mode = "natural";
}

}  // namespace tokenpace::inline commands
