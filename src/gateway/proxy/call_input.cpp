#include "gateway/proxy/call_input.h"

#include <algorithm>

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

std::optional<std::int64_t> characters_in(JsonSpan text) {
  if (!text.is_string()) return std::nullopt;
  return std::ranges::count_if(text.text(), [](unsigned char c) { return (c & 0xC0U) != 0x80U; });
}

}  // namespace

CallInput input_of(Operation operation, const JsonObject& body,
                   const std::optional<FormBody>& /*form*/) {
  if (operation == Operation::speech) return {.characters = characters_in(body["input"])};
  if (operation == Operation::transcription) return {};
  return {.batch_size = texts_in(body)};
}

void add_input(Record& record, const CallInput& input) {
  if (!record.batch_size) record.batch_size = input.batch_size;
  if (!record.input_characters) record.input_characters = input.characters;
  if (!record.input_audio_ms) record.input_audio_ms = input.audio_ms;
}

}  // namespace tokenpace::gateway
