#pragma once

// What the gateway reads of a client's prompt, in terms that are the same for every API.

#include <cstdint>
#include <vector>

#include "base/json_span.h"
#include "model/chat.h"

namespace tokenpace::llm {

struct Dialect;

// One piece of a prompt. It points into the request's body.
struct Block {
  enum class Kind : std::uint8_t { tools, text, result, call, other };
  static constexpr std::int64_t no_message = -1;

  Kind kind = Kind::text;
  Role role = Role::system;
  std::int64_t message = no_message;  // its place in the list of messages
  JsonSpan value;                     // a string, for a text or a result
  JsonSpan whole;  // the content block that holds it, or the string that stands for one

  [[nodiscard]] bool is_users_text() const { return kind == Kind::text && role == Role::user; }
};

struct PromptSurvey {
  std::int64_t bytes = 0;  // of the body, with no image or file counting for more than a picture
  // Hashes of all the messages, and of those before the model's last turn. 0 is none.
  std::uint64_t conversation = 0, continues = 0;
};

// For the APIs whose messages have a "role" and a "content", as OpenAI's and Anthropic's do.
std::vector<Block> blocks_of_messages(const Dialect& dialect, const JsonObject& body);
PromptSurvey survey_messages(const Dialect& dialect, const JsonObject& body, std::uint64_t tenant);

}  // namespace tokenpace::llm
