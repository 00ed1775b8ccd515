// Reads a reply in Google's Gemini API into pieces, for translation.
#include "llm/dialect/gemini/fields.h"
#include "llm/dialect/gemini/gemini.h"

namespace tokenpace::llm::gemini {
namespace {

class Reader final : public PieceReader {
  void read_event(const JsonObject& event) override {
    for (const JsonSpan part : first_of(event["candidates"])["content"]["parts"].items())
      read_part(Fields(part));
  }

  void read_part(const Fields& part) {
    const JsonSpan signature = part["thoughtSignature"];
    if (const JsonSpan call = part["functionCall"]) {
      read_call(Fields(call), signature);
      return;
    }
    const JsonSpan text = part["text"];
    if (!text) part.allow_only("", "thought thoughtSignature partMetadata");
    if (!part["thought"].is_true()) {
      add_text(Piece::Kind::thinking, {}, signature);
      add_text(Piece::Kind::text, text);
    } else if (signature.escaped().empty()) {
      add_text(Piece::Kind::thinking, text);
    } else {
      const std::string marked =
          '"' + std::string(signed_thought).append(signature.escaped()) + '"';
      add_text(Piece::Kind::thinking, text, JsonSpan(marked));
    }
  }

  void read_call(const Fields& call, JsonSpan signature) {
    if (call["partialArgs"] || call["willContinue"].is_true())
      throw Untranslatable("functionCall.partialArgs");
    begin_call(call["id"], call["name"], call["args"] ? call["args"] : JsonSpan("{}")).signature =
        signature.escaped();
  }
};

}  // namespace

std::unique_ptr<PieceReader> reply_reader() { return std::make_unique<Reader>(); }

}  // namespace tokenpace::llm::gemini
