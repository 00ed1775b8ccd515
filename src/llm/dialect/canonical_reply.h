#pragma once
// A reply's content in an API-neutral form, for translation. Its texts stay JSON-escaped.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/json_span.h"
#include "model/api.h"

namespace tokenpace::translate {

struct Piece {
  enum class Kind : std::uint8_t { text, thinking, redacted_thinking, call };

  Kind kind = Kind::text;
  std::string text;       // of a call, some more of its arguments
  std::string signature;  // ends a stretch of thinking, or goes with a call
  std::int64_t call = 0;  // counted from 0
  std::string id, name;   // in a call's first piece
};

// Adds it to the block that it continues, or as a new one.
void gather(std::vector<Piece>& blocks, Piece piece);

// Finds the pieces in a stream's events, or in a reply that came whole.
class PieceReader {
 public:
  explicit PieceReader(Api api) : api_(api) {}

  std::vector<Piece> read(const JsonObject& event);
  [[nodiscard]] std::int64_t calls() const { return calls_; }

 private:
  void add_text(Piece::Kind kind, JsonSpan text, JsonSpan signature = {});
  Piece& begin_call(JsonSpan id, JsonSpan name, JsonSpan arguments);
  void read_openai(JsonSpan message, bool whole);
  void read_openai_call(JsonSpan call);
  void read_anthropic_block(JsonSpan block, bool whole);
  void read_anthropic(const JsonObject& event);
  void read_gemini(JsonSpan part);

  Api api_;
  std::vector<Piece> pieces_;
  std::int64_t calls_ = 0;
  std::map<std::int64_t, std::pair<std::int64_t, std::string>> by_index_;  // our count, and the id
  bool in_call_ = false, call_is_empty_ = false;
};

}  // namespace tokenpace::translate
