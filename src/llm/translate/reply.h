#pragma once
// Translates a target's reply into its client's API.

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "llm/dialect/canonical_reply.h"
#include "llm/translate/tools.h"
#include "model/api.h"

namespace tokenpace::translate {

// It writes a stream or a whole reply, whichever way the target's reply came.
class ReplyTranslator {
 public:
  ReplyTranslator(Api from, Api to, llm::Envelope envelope, ToolChanges tool_changes = {});

  // `facts` already include this event.
  void read(std::string_view event, const llm::ReplyFacts& facts, std::string& out);
  void end(const llm::ReplyFacts& facts, const Tokens& estimate,
           std::string& out);  // of one that succeeded

  // Why a reply that its target called a success cannot be given as one. Ask before and after
  // end().
  [[nodiscard]] std::optional<std::string> failure(const llm::ReplyFacts& facts) const;

 private:
  void add(llm::Piece piece, const llm::ReplyFacts& facts, std::string& out);
  void end_thinking(const llm::ReplyFacts& facts, std::string& out);
  llm::ReplyWriter& writer(const llm::ReplyFacts& facts, std::string& out);

  Api from_, to_;
  CallRestorer calls_;
  std::string untranslatable_;
  bool in_unsigned_thinking_ = false;
  llm::Envelope envelope_;
  std::unique_ptr<llm::PieceReader> reader_;
  std::unique_ptr<llm::ReplyWriter> writer_;
};

}  // namespace tokenpace::translate
