#pragma once
// A reply's content in an API-neutral form, for translation. Its texts stay JSON-escaped.

#include <cstdint>
#include <string>
#include <vector>

#include "base/json_span.h"
#include "llm/dialect/reply.h"
#include "model/price.h"

namespace tokenpace::llm {

// A writer gets redacted reasoning, and a signature on a call, only where its Dialect says that it
// carries them. Otherwise they come as thinking with a signature and no text.
struct Piece {
  enum class Kind : std::uint8_t { text, thinking, redacted_thinking, call };

  Kind kind = Kind::text;
  std::string text;       // of a call, some more of its arguments
  std::string signature;  // whole: it ends a stretch of thinking, or goes with a call
  std::int64_t call = 0;  // counted from 0
  std::string id, name;   // in a call's first piece

  // Readers set neither.
  std::string space;    // its tool's namespace, in a call's first piece
  bool custom = false;  // in each piece of a custom tool's call, whose text is its input
};

// Adds it to the block that it continues, or as a new one.
void gather(std::vector<Piece>& blocks, Piece piece);

// Finds the pieces in a stream's events, or in a reply that came whole.
class PieceReader {
 public:
  virtual ~PieceReader() = default;

  std::vector<Piece> read(const JsonObject& event);
  [[nodiscard]] std::int64_t calls() const { return calls_; }
  [[nodiscard]] bool refused() const { return refused_; }

 protected:
  // Throws Untranslatable for output that no piece can hold, such as a picture.
  virtual void read_event(const JsonObject& event) = 0;

  void add_text(Piece::Kind kind, JsonSpan text, JsonSpan signature = {});
  void note_refusal() { refused_ = true; }
  // Arguments may be an object, or a string that holds some of one.
  Piece& begin_call(JsonSpan id, JsonSpan name, JsonSpan arguments);
  void continue_call(std::int64_t call, JsonSpan arguments);
  [[nodiscard]] bool found_nothing() const { return pieces_.empty(); }

 private:
  std::vector<Piece> pieces_;
  std::int64_t calls_ = 0;
  bool refused_ = false;
};

JsonSpan first_of(JsonSpan list);

struct Envelope {
  std::string id, model;  // where the reply names none
  std::int64_t created = 0;
  bool stream = false;
  bool with_usage = false;  // OpenAI's clients ask for it
  std::string echoes;       // members of the request that the reply repeats, as a JSON object
};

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
