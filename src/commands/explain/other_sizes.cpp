#include "commands/explain/other_sizes.h"

#include <algorithm>
#include <cmath>

#include "audio/clip.h"
#include "model/sizes.h"

namespace tokenpace::explain {
namespace {

using loadgen::BenchmarkSpec;

// A small input, and one that is half the size, unless that would leave them all too alike.
std::vector<BenchmarkSpec> at_two_counts(const BenchmarkSpec& spec, double own, std::int64_t large,
                                         void (*resize)(BenchmarkSpec&, std::int64_t)) {
  const std::int64_t count = std::llround(own);
  std::vector specs(2, spec);
  resize(specs.front(), std::max<std::int64_t>(count / 8, 2));
  resize(specs.back(), count < large ? large : count / 2);
  return specs;
}

void set_documents(BenchmarkSpec& spec, std::int64_t count) {
  spec.conditions.batch_size = count;
  const auto& own = spec.workload.chat;
  if (!own || own->documents.empty()) return;
  auto chat = std::make_shared<Chat>(*own);
  chat->documents.resize(static_cast<std::size_t>(count));
  for (std::size_t i = own->documents.size(); i < chat->documents.size(); ++i)
    chat->documents[i] = own->documents[i % own->documents.size()];
  spec.workload.chat = std::move(chat);
}

void set_text(BenchmarkSpec& spec, std::int64_t tokens) {
  spec.workload = {.input = loadgen::Lengths::exactly(tokens)};
  Conditions& conditions = spec.conditions;
  conditions.prompts = conditions.prompt_column = conditions.input_lengths = std::nullopt;
  conditions.prompt_count.reset();
  conditions.input_tokens = tokens;
}

// It ends with the speech, so that a part of the clip still has words. A longer one repeats it.
BenchmarkSpec with_audio_scaled(BenchmarkSpec spec, double factor) {
  const audio::Clip& own = *spec.workload.clips->front();
  const auto length = static_cast<std::size_t>(factor * static_cast<double>(own.samples.size()));
  auto clip = std::make_shared<audio::Clip>(audio::Clip{.rate = own.rate, .speech_end = length});
  for (std::size_t back = length; back > 0; --back) {
    const std::size_t all = own.samples.size();
    clip->samples.push_back(own.samples[(own.speech_end + all - (back % all)) % all]);
  }
  spec.workload.clips = std::make_shared<loadgen::Clips>(1, std::move(clip));
  return spec;
}

}  // namespace

std::vector<BenchmarkSpec> at_other_sizes(const BenchmarkSpec& spec, double size) {
  constexpr std::int64_t many_documents = 24, long_text = 48, long_sentence = 24;
  constexpr Duration long_clip = 6s;
  const auto batch = static_cast<double>(spec.conditions.batch_size.value_or(1));
  switch (spec.conditions.operation()) {
    case Operation::rerank:
      return at_two_counts(spec, batch, many_documents, set_documents);
    case Operation::embeddings:
      return at_two_counts(spec, size / batch, long_text, set_text);
    case Operation::speech:
      return at_two_counts(spec, size / bytes_per_token, long_sentence, set_text);
    case Operation::transcription:
      if (!spec.workload.clips) return {};
      return {
          with_audio_scaled(spec, 0.5),
          with_audio_scaled(spec, spec.workload.clips->front()->duration() < long_clip ? 2 : 0.25)};
    default:
      return {};
  }
}

}  // namespace tokenpace::explain
