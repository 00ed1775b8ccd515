#pragma once
// Translates a target's reply into its client's API.

#include <memory>
#include <string>
#include <string_view>

#include "llm/dialect/canonical_reply.h"
#include "model/api.h"

namespace tokenpace::translate {

// It writes a stream or a whole reply, whichever way the target's reply came.
class ReplyTranslator {
 public:
  ReplyTranslator(Api from, Api to, llm::Envelope envelope);

  // `facts` already include this event.
  void read(std::string_view event, const llm::ReplyFacts& facts, std::string& out);
  void end(const llm::ReplyFacts& facts, const Tokens& estimate,
           std::string& out);  // of one that succeeded

 private:
  llm::ReplyWriter& writer(const llm::ReplyFacts& facts, std::string& out);

  Api to_;
  llm::Envelope envelope_;
  std::unique_ptr<llm::PieceReader> reader_;
  std::unique_ptr<llm::ReplyWriter> writer_;
};

}  // namespace tokenpace::translate
