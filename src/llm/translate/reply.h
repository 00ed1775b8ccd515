#pragma once
// Translates a target's reply into its client's API.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "llm/dialect/reply.h"
#include "llm/translate/reply_parts.h"
#include "model/api.h"
#include "model/price.h"

namespace tokenpace::translate {

struct Envelope {
  std::string id, model;  // where the reply names none
  std::int64_t created = 0;
  bool stream = false;
  bool with_usage = false;  // OpenAI's clients ask for it
};

enum class Finish : std::uint8_t { stop, length, calls, filtered };

struct ReplyEnd {
  Finish finish = Finish::stop;
  const llm::ReplyFacts& facts;
  Tokens estimate;  // for an API that must give counts
};

// Writes a reply in a client's API. Each call appends to `out` what can be sent by now.
class ReplyWriter {
 public:
  virtual ~ReplyWriter() = default;

  virtual void add(Piece piece, std::string& out) = 0;
  virtual void end(const ReplyEnd& ending, std::string& out) = 0;
};

std::unique_ptr<ReplyWriter> openai_writer(const Envelope& envelope, std::string& out);
std::unique_ptr<ReplyWriter> anthropic_writer(const Envelope& envelope, std::string& out);

// It writes a stream or a whole reply, whichever way the target's reply came.
class ReplyTranslator {
 public:
  ReplyTranslator(Api from, Api to, Envelope envelope)
      : to_(to), envelope_(std::move(envelope)), reader_(from) {}

  // `facts` already include this event.
  void read(std::string_view event, const llm::ReplyFacts& facts, std::string& out);
  void end(const llm::ReplyFacts& facts, const Tokens& estimate,
           std::string& out);  // of one that succeeded

 private:
  ReplyWriter& writer(const llm::ReplyFacts& facts, std::string& out);

  Api to_;
  Envelope envelope_;
  PieceReader reader_;
  std::unique_ptr<ReplyWriter> writer_;
};

}  // namespace tokenpace::translate
