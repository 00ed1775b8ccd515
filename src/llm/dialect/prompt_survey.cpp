// Scans a list of messages once, for its size and for the hashes that identify a conversation.
#include <algorithm>

#include "base/hash.h"
#include "llm/dialect/dialect.h"
#include "model/sizes.h"

namespace tokenpace::llm {
namespace {

class PromptScanner {
 public:
  PromptScanner(std::uint64_t tenant, std::int64_t bytes) : found{.bytes = bytes}, hash_(tenant) {}

  void read_message(JsonSpan message) {
    const std::vector<JsonMember> members = message.members();
    const bool models = std::ranges::any_of(members, [](const JsonMember& member) {
      return member.value.is("assistant")
                 ? member.name.is("role")
                 : member.name.is("type") &&
                       (member.value.is("function_call") || member.value.is("reasoning"));
    });
    if (models && !in_models_turn_) found.continues = found.conversation;
    in_models_turn_ = models;
    for (const auto& [name, value] : members) {
      if (name.is("content") || name.is("output") || name.is("tool_calls")) read_content(value);
    }
    found.conversation = hash_;
  }

  // Clients move their cache markers between turns, and rewrite a string as a block to carry one.
  void read_content(JsonSpan content) {
    if (content.is_string()) hash_ = hash_of(content.raw(), hash_);
    if (!content.is_array()) return;
    for (const JsonSpan block : content.items()) {
      for (const auto& [name, value] : block.members()) {
        if (name.is("cache_control") || name.is("type")) continue;
        if (value.is_array()) {
          read_content(value);
          continue;
        }
        hash_ = hash_of(value.raw(), hash_);
        if (is_media(name, value))
          found.bytes -= std::max<std::int64_t>(std::ssize(value.raw()) - bytes_of_a_picture, 0);
      }
    }
  }

  void end_message() { found.conversation = hash_; }

  PromptSurvey found;

 private:
  static bool is_media(JsonSpan name, JsonSpan value) {
    return name.is("image_url") || name.is("file") || name.is("file_data") ||
           name.is("input_audio") || (name.is("source") && value["type"].is("base64"));
  }

  std::uint64_t hash_;
  bool in_models_turn_ = false;
};

}  // namespace

PromptSurvey survey_messages(const Dialect& dialect, const JsonObject& body, std::uint64_t tenant) {
  PromptScanner surveyor(tenant, std::ssize(body.text));
  if (!dialect.has_messages) return surveyor.found;
  // Embeddings, and other paths that belong to no dialect, have an input.
  const JsonSpan turns = body[dialect.fields.turns];
  const JsonSpan messages = turns ? turns : body["input"];
  if (messages.is_string()) {
    surveyor.read_content(messages);
    surveyor.end_message();
  }
  for (const JsonSpan message : messages.items()) {
    if (message.is_object()) surveyor.read_message(message);
  }
  return surveyor.found;
}

}  // namespace tokenpace::llm
