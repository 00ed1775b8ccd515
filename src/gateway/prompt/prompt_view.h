#pragma once

// Presents a prompt as a list of blocks, whatever its API, and edits them in place.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/json_span.h"
#include "model/chat.h"

namespace tokenpace::prompt {

// One piece of a prompt, in OpenAI's APIs or Anthropic's. It points into the request's body.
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

// In the order that a model reads them: tools, instructions, messages.
std::vector<Block> blocks_of(const JsonObject& body);

struct Edit {
  JsonSpan at;
  std::string json;
};

// `text` with each edit applied. The edits must point into it, and must not overlap.
std::string edited(std::string_view text, std::vector<Edit> edits);

}  // namespace tokenpace::prompt
