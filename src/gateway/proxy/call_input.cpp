#include "gateway/proxy/call_input.h"

#include <algorithm>
#include <cctype>

#include "audio/stream_decoder.h"
#include "llm/dialect/parts.h"

namespace tokenpace::gateway {
namespace {

// Each API has its own name for the texts.
std::optional<std::int64_t> texts_in(const JsonObject& body) {
  for (const std::string_view name :
       {"documents", "texts", "input", "inputs", "requests", "content", "prompt"}) {
    const JsonSpan texts = body[name];
    if (!texts) continue;
    if (!texts.is_array()) return 1;
    const std::vector<JsonSpan> items = texts.items();
    // A list of numbers is the tokens of one text.
    return !items.empty() && items.front().number() ? 1 : std::ssize(items);
  }
  return std::nullopt;
}

CallInput input_of_speech(const JsonObject& body) {
  constexpr std::int64_t lowest_rate = 4'000, highest_rate = 384'000;
  CallInput input{.wants_pcm = body["response_format"].is("pcm")};
  if (const JsonSpan given = body["input"]; given.is_string()) {
    const std::string text = given.text();
    input.characters = llm::count_characters(text);
    input.has_words =
        std::ranges::any_of(text, [](unsigned char c) { return c > 0x7F || std::isalnum(c) != 0; });
  }
  if (const auto rate = body["sample_rate"].count(); rate >= lowest_rate && rate <= highest_rate)
    input.sample_rate = static_cast<int>(*rate);
  return input;
}

}  // namespace

CallInput input_of(Operation operation, const JsonObject& body,
                   const std::optional<FormBody>& form) {
  if (operation == Operation::speech) return input_of_speech(body);
  if (operation != Operation::transcription) return {.batch_size = texts_in(body)};
  const auto length = form ? audio::StreamDecoder::length_of_wav(form->file) : std::nullopt;
  return {.audio_ms = length ? std::optional(to_ms(*length)) : std::nullopt};
}

void add_input(Record& record, const CallInput& input) {
  if (!record.batch_size) record.batch_size = input.batch_size;
  if (!record.input_characters) record.input_characters = input.characters;
  if (!record.input_audio_ms) record.input_audio_ms = input.audio_ms;
}

}  // namespace tokenpace::gateway
