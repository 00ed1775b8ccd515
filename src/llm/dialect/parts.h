#pragma once
// Helpers that the dialects share, to write requests and read replies.

#include <optional>
#include <string>
#include <string_view>

#include "base/json_writer.h"
#include "llm/dialect/canonical_reply.h"
#include "llm/dialect/canonical_request.h"
#include "llm/dialect/dialect.h"
#include "llm/dialect/server_error.h"

namespace tokenpace::llm {

template <class T>
void update(std::optional<T>& fact, std::optional<T> reported) {
  if (reported) fact = reported;
}

inline void keep_first(std::string& fact, Json reported) {
  if (fact.empty()) fact = reported.text();
}

// A request's JSON object. The user's extra body is merged in last, object by object, so that
// {"options": {"num_ctx": 8192}} adds to our options and does not replace them.
class Body {
 public:
  Body(const Target& target, const Chat& chat);

  // Writes the user's setting `name`, if they gave it, as `as`.
  void setting(std::string_view name, std::string_view as);
  void stop_list(std::string_view as);
  void openai_tools();
  // The cap, usage and length of OpenAI's chat and completions APIs.
  void openai_limits(std::string_view cap_name);
  std::string finish();

 private:
  const Target& target_;
  const Chat& chat_;
  std::string text_;

 public:
  JsonWriter json{text_};
};

// The system messages of a chat as one text.
std::string system_text(const Chat& chat);

// What an API that takes one text is sent.
inline std::string_view last_text(const Chat& chat) {
  return chat.messages.empty() ? std::string_view() : chat.messages.back().text;
}

// Of UTF-8, as speech is billed.
inline std::int64_t count_characters(std::string_view text) {
  return std::ranges::count_if(
      text, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80; });
}

// The bill, where a provider or a reseller adds it to a reply's usage.
void read_cost(Json usage, ReplyFacts& facts);

// The names in a usage object that differ between OpenAI's APIs.
struct UsageNames {
  std::string_view input, input_details, output, output_details;
};
void read_openai_usage(Json usage, const UsageNames& names, ReplyFacts& facts);

// For an API that counts tokens at its `counting` path, and answers with "input_tokens".
CountRequest count_by_path(const Target& target, std::string_view request);

// A model's name less any "models/", which Google's servers put before it in each API.
inline std::string_view without_collection(std::string_view model) {
  constexpr std::string_view collection = "models/";
  return model.substr(model.starts_with(collection) ? collection.size() : 0);
}

}  // namespace tokenpace::llm
