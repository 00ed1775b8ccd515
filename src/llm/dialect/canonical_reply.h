#pragma once
// A reply's content in an API-neutral form, for translation. Its texts stay JSON-escaped.

#include <cstdint>
#include <string>
#include <vector>

#include "base/json_span.h"
#include "llm/dialect/reply.h"
#include "model/price.h"

namespace tokenpace::llm {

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
  virtual ~PieceReader() = default;

  std::vector<Piece> read(const JsonObject& event);
  [[nodiscard]] std::int64_t calls() const { return calls_; }

 protected:
  virtual void read_event(const JsonObject& event) = 0;

  void add_text(Piece::Kind kind, JsonSpan text, JsonSpan signature = {});
  // Arguments may be an object, or a string that holds some of one.
  Piece& begin_call(JsonSpan id, JsonSpan name, JsonSpan arguments);
  void continue_call(std::int64_t call, JsonSpan arguments);
  [[nodiscard]] bool found_nothing() const { return pieces_.empty(); }

 private:
  std::vector<Piece> pieces_;
  std::int64_t calls_ = 0;
};

JsonSpan first_of(JsonSpan list);

struct Envelope {
  std::string id, model;  // where the reply names none
  std::int64_t created = 0;
  bool stream = false;
  bool with_usage = false;  // OpenAI's clients ask for it
};

enum class Finish : std::uint8_t { stop, length, calls, filtered };

struct ReplyEnd {
  Finish finish = Finish::stop;
  const ReplyFacts& facts;
  Tokens estimate;  // for an API that must give counts
};

// Writes a reply in a client's API. Each call appends to `out` what can be sent by now.
class ReplyWriter {
 public:
  virtual ~ReplyWriter() = default;

  virtual void add(Piece piece, std::string& out) = 0;
  virtual void end(const ReplyEnd& ending, std::string& out) = 0;
};

}  // namespace tokenpace::llm
