// Reads a reply in Anthropic's Messages API into pieces, for translation.
#include <utility>

#include "llm/dialect/anthropic/anthropic.h"

namespace tokenpace::llm::anthropic {
namespace {

class Reader final : public PieceReader {
  void read_event(const JsonObject& event) override {
    const JsonSpan type = event["type"];
    if (type.is("content_block_delta")) {
      read_block(event["delta"], false);
    } else if (type.is("content_block_start")) {
      read_block(event["content_block"], false);
    } else if (type.is("content_block_stop")) {
      // A call with no arguments streams none, where other APIs' clients expect an object.
      if (std::exchange(in_call_, false) && call_is_empty_)
        continue_call(calls() - 1, JsonSpan("{}"));
    } else {
      const JsonSpan content = event["message"] ? event["message"]["content"] : event["content"];
      for (const JsonSpan block : content.items()) read_block(block, true);
    }
  }

  // The work of tools that the provider runs is passed over: its outcome is in the text.
  void read_block(JsonSpan object, bool whole) {
    const JsonObject block{.members = object.members()};
    const JsonSpan type = block["type"];
    add_text(Piece::Kind::text, block["text"]);
    if (type.is("text_delta")) return;
    add_text(Piece::Kind::thinking, block["thinking"], block["signature"]);
    if (type.is("redacted_thinking")) add_text(Piece::Kind::redacted_thinking, {}, block["data"]);
    if (type.is("container_upload") || type.is("compaction")) refuse_kind("a block of type", type);
    if (type.is("tool_use")) {
      // Some servers that speak this API stream a call's whole input in its first event.
      const bool has_input = whole || !block["input"].members().empty();
      begin_call(block["id"], block["name"], has_input ? block["input"] : JsonSpan());
      in_call_ = !whole;
      call_is_empty_ = !has_input;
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
