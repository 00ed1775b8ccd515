// Reads a reply in Anthropic's Messages API into pieces, for translation.
#include <utility>

#include "llm/dialect/anthropic/anthropic.h"

namespace tokenpace::llm::anthropic {
namespace {

class Reader final : public PieceReader {
  void read_event(const JsonObject& event) override {
    const JsonSpan type = event["type"];
    if (type.is("content_block_start")) read_block(event["content_block"], false);
    if (type.is("content_block_delta")) read_block(event["delta"], false);
    // A call with no arguments streams none, where OpenAI's clients expect an object.
    if (type.is("content_block_stop") && std::exchange(in_call_, false) && call_is_empty_)
      continue_call(calls() - 1, JsonSpan("{}"));
    for (const JsonSpan block : event["content"].items()) read_block(block, true);
  }

  void read_block(JsonSpan block, bool whole) {
    const JsonSpan type = block["type"];
    add_text(Piece::Kind::text, block["text"]);
    add_text(Piece::Kind::thinking, block["thinking"], block["signature"]);
    if (type.is("redacted_thinking")) add_text(Piece::Kind::redacted_thinking, {}, block["data"]);
    if (type.is("tool_use")) {
      begin_call(block["id"], block["name"], whole ? block["input"] : JsonSpan());
      in_call_ = call_is_empty_ = !whole;
    } else if (const JsonSpan more = block["partial_json"]; in_call_ && !more.escaped().empty()) {
      call_is_empty_ = false;
      continue_call(calls() - 1, more);
    }
  }

  bool in_call_ = false, call_is_empty_ = false;
};

}  // namespace

std::unique_ptr<PieceReader> reply_reader() { return std::make_unique<Reader>(); }

}  // namespace tokenpace::llm::anthropic
