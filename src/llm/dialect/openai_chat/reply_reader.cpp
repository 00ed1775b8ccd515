// Reads a reply in OpenAI's chat API into pieces, for translation.
#include <map>

#include "llm/dialect/openai_chat/openai_chat.h"

namespace tokenpace::llm::openai_chat {
namespace {

class Reader final : public PieceReader {
  void read_event(const JsonObject& event) override {
    const JsonSpan choice = first_of(event["choices"]);
    const JsonSpan delta = choice["delta"];
    read_message(delta ? delta : choice["message"], !delta);
    if (found_nothing()) add_text(Piece::Kind::text, choice["text"]);
  }

  void read_message(JsonSpan message, bool whole) {
    const JsonSpan reasoning = message["reasoning_content"];
    add_text(Piece::Kind::thinking, reasoning.escaped().empty() ? message["reasoning"] : reasoning);
    add_text(Piece::Kind::text, message["content"]);
    for (const JsonSpan part : message["content"].items()) {
      add_text(Piece::Kind::thinking, part["thinking"]);
      for (const JsonSpan inner : part["thinking"].items())
        add_text(Piece::Kind::thinking, inner["text"]);
      add_text(Piece::Kind::text, part["text"]);
    }
    add_text(Piece::Kind::text, message["refusal"]);
    for (const JsonSpan call : message["tool_calls"].items()) {
      if (whole) {
        begin_call(call["id"], call["function"]["name"], call["function"]["arguments"]);
      } else {
        read_call(call);
      }
    }
  }

  // Some servers give no index, or the same one for every call; some repeat the id in every piece.
  void read_call(JsonSpan call) {
    const JsonSpan function = call["function"];
    const std::int64_t index = call["index"].count().value_or(0);
    const std::string_view id = call["id"].escaped();
    const auto open = by_index_.find(index);
    if (open == by_index_.end() ||
        (!id.empty() && id != open->second.second && !function["name"].escaped().empty())) {
      by_index_[index] = {calls(), std::string(id)};
      begin_call(call["id"], function["name"], function["arguments"]);
    } else {
      continue_call(open->second.first, function["arguments"]);
    }
  }

  std::map<std::int64_t, std::pair<std::int64_t, std::string>> by_index_;  // our count, and the id
};

}  // namespace

std::unique_ptr<PieceReader> reply_reader() { return std::make_unique<Reader>(); }

}  // namespace tokenpace::llm::openai_chat
