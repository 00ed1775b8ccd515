#pragma once
// A request to a model, in terms that are the same for every API.

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_span.h"

namespace tokenpace::audio {
struct Clip;
}  // namespace tokenpace::audio

namespace tokenpace::inline model {

enum class Role : std::uint8_t { system, user, assistant, tool };
constexpr std::array<std::string_view, 4> names_of(Role /*tag*/) {
  return {"system", "user", "assistant", "tool"};
}

struct ToolCall {
  std::string id, name;
  std::string arguments = "{}";  // a JSON object

  bool operator==(const ToolCall&) const = default;
};

struct Message {
  Role role = Role::user;
  std::string text;
  std::vector<ToolCall> calls;      // an assistant's
  ToolCall answers;                 // a tool's: the call that this is the result of
  std::string original;             // the user's own JSON, which OpenAI's chat API gets as it is
  bool ends_prefix = false;         // everything up to here should be cached
  std::vector<std::string> images;  // PNG files, in base64

  bool operator==(const Message&) const = default;
};

struct Tool {
  std::string name, description;
  std::string schema = R"({"type":"object"})";

  bool operator==(const Tool&) const = default;
};

// An API that takes one text, such as speech, takes that of the last message.
struct Chat {
  std::vector<Message> messages;
  std::vector<Tool> tools;
  std::vector<BodyField> settings;  // the rest of a user's request, under OpenAI's chat names
  bool has_media = false;           // some `original` holds more than text

  std::vector<std::string> documents;         // to be embedded, or ranked against that text
  std::string embedding;                      // of that text, as a JSON array
  std::shared_ptr<const audio::Clip> speech;  // what the user says, in place of that text

  std::int64_t output_cap = 1;  // reasoning included
  std::int64_t reasoning_allowance = 0;
  bool fill_cap = false;  // go on to the cap, where the server can be told to
  bool stream = true;
  std::optional<std::string> cache_key;

  bool operator==(const Chat&) const = default;
};

}  // namespace tokenpace::inline model
