// Reads a reply in OpenAI's chat API into pieces, for translation.
#include <map>
#include <utility>

#include "llm/dialect/openai_chat/openai_chat.h"

namespace tokenpace::llm::openai_chat {
namespace {

class Reader final : public PieceReader {
  void read_event(const JsonObject& event) override {
    const JsonObject choice{.members = first_of(event["choices"]).members()};
    const JsonSpan delta = choice["delta"];
    if (delta) read_message(delta, false);
    // Perplexity sends the message so far beside each delta, and an empty delta in a whole reply.
    if (found_nothing() && !has_read_) read_message(choice["message"], true);
    if (found_nothing()) add_text(Piece::Kind::text, choice["text"]);
    has_read_ = has_read_ || (delta && !found_nothing());
    if (choice["finish_reason"].escaped().empty()) return;
    // Clients of other APIs expect an object, even where there are no arguments.
    for (const std::int64_t call : std::exchange(empty_calls_, {}))
      continue_call(call, JsonSpan("{}"));
  }

  void read_message(JsonSpan object, bool whole) {
    const JsonObject message{.members = object.members()};
    if (message.members.size() == 1 && message["content"].is_string()) {
      add_text(Piece::Kind::text, message["content"]);
      return;
    }
    if (message["audio"]) throw Untranslatable("audio");
    if (!message["images"].items().empty()) throw Untranslatable("an image");
    read_reasoning(message);
    add_text(Piece::Kind::text, message["content"]);
    for (const JsonSpan part : message["content"].items()) {
      if (part["image_url"]) throw Untranslatable("an image");
      add_text(Piece::Kind::thinking, part["thinking"]);
      for (const JsonSpan inner : part["thinking"].items())
        add_text(Piece::Kind::thinking, inner["text"]);
      add_text(Piece::Kind::text, part["text"]);
    }
    if (!message["refusal"].escaped().empty()) note_refusal();
    add_text(Piece::Kind::text, message["refusal"]);
    const std::vector<JsonSpan> tool_calls = message["tool_calls"].items();
    for (const JsonSpan call : tool_calls) {
      if (call["custom"]) throw Untranslatable("a call to a custom tool");
      read_call({.members = call.members()}, call["function"], whole);
    }
    if (const JsonSpan function = message["function_call"];
        tool_calls.empty() && !function.members().empty())
      read_call({}, function, whole);
  }

  // Servers that send it under several names send the same text under each.
  void read_reasoning(const JsonObject& message) {
    add_text(Piece::Kind::thinking, message["reasoning_content"]);
    if (found_nothing()) add_text(Piece::Kind::thinking, message["reasoning"]);
    if (!found_nothing()) return;
    for (const JsonSpan part : message["reasoning_details"].items())
      add_text(Piece::Kind::thinking, part["text"] ? part["text"] : part["summary"]);
  }

  // Some servers give no index, or the same one for every call; some repeat the id in every piece.
  void read_call(const JsonObject& call, JsonSpan function, bool whole) {
    const JsonSpan arguments = function["arguments"];
    const bool has_arguments = arguments.is_object() || !arguments.escaped().empty();
    const std::int64_t index = call["index"].count().value_or(0);
    const std::string_view id = call["id"].escaped();
    const auto open = by_index_.find(index);
    if (whole || open == by_index_.end() ||
        (!id.empty() && id != open->second.second && !function["name"].escaped().empty())) {
      by_index_[index] = {calls(), std::string(id)};
      if (!has_arguments) empty_calls_.push_back(calls());
      begin_call(call["id"], function["name"], arguments).signature =
          call["extra_content"]["google"]["thought_signature"].escaped();
    } else if (has_arguments) {
      std::erase(empty_calls_, open->second.first);
      continue_call(open->second.first, arguments);
    }
  }

  std::map<std::int64_t, std::pair<std::int64_t, std::string>> by_index_;  // our count, and the id
  std::vector<std::int64_t> empty_calls_;
  bool has_read_ = false;  // anything from a delta
};

}  // namespace

std::unique_ptr<PieceReader> reply_reader() { return std::make_unique<Reader>(); }

}  // namespace tokenpace::llm::openai_chat
