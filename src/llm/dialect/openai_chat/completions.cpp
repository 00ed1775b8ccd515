// OpenAI's older completions API, which takes one text and applies no chat template.
#include "llm/dialect/parts.h"

namespace tokenpace::llm {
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

}  // namespace

Dialect openai_completions_dialect() {
  return {.base = "/v1",
          .endpoint = "/completions",
          .listing = "/models",
          .quirks = {&Quirks::ignore_eos, &Quirks::include_usage},
          .body = completions_body,
          .read = read_openai_chunk};
}

}  // namespace tokenpace::llm
