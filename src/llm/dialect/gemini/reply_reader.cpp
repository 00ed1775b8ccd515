// Reads a reply in Google's Gemini API into pieces, for translation.
#include "llm/dialect/gemini/gemini.h"

namespace tokenpace::llm::gemini {
namespace {

class Reader final : public PieceReader {
  void read_event(const JsonObject& event) override {
    for (const JsonSpan part : first_of(event["candidates"])["content"]["parts"].items()) {
      add_text(part["thought"].is_true() ? Piece::Kind::thinking : Piece::Kind::text, part["text"]);
      const JsonSpan call = part["functionCall"];
      if (!call) continue;
      begin_call(call["id"], call["name"], call["args"] ? call["args"] : JsonSpan("{}")).signature =
          part["thoughtSignature"].escaped();
    }
  }
};

}  // namespace

std::unique_ptr<PieceReader> reply_reader() { return std::make_unique<Reader>(); }

}  // namespace tokenpace::llm::gemini
