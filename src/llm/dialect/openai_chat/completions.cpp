// OpenAI's older completions API, which takes one text and applies no chat template.
#include "llm/dialect/openai_chat/openai_chat.h"

namespace tokenpace::llm::openai_chat {
namespace {

std::string completions_body(const Target& target, const Chat& chat) {
  std::string prompt;
  for (const Message& message : chat.messages) {
    // A reply follows its prompt as it was generated, so that a server can find it cached.
    if (!prompt.empty() && message.role != Role::assistant) prompt += "\n\n";
    prompt += message.text;
  }
  Body body(target, chat);
  body.json.text("prompt", prompt);
  body.openai_limits("max_tokens");
  for (const char* name : {"temperature", "top_p", "stop"}) body.setting(name, name);
  return body.finish();
}

constexpr std::array completions_quirks{&Quirks::ignore_eos, &Quirks::include_usage};

}  // namespace

constexpr Dialect completions{
    .api = Api::openai_completions,
    .family = Api::openai_chat,
    .endpoint = "/completions",
    .fields = {.turns = "prompt"},
    .has_messages = false,
    .has_tools = false,
    .has_effort = false,
    .short_without_cap = true,
    .operation = "text_completion",
    .quirks = completions_quirks,
    .body = completions_body,
    .read = read_chunk,
    .client = {.error_body = error_object, .error_event = error_chunk, .usage_is_optional = true}};

}  // namespace tokenpace::llm::openai_chat
