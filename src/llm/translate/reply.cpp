#include "llm/translate/reply.h"

#include "base/text.h"
#include "llm/dialect/dialect.h"

namespace tokenpace::translate {
namespace {

using llm::Finish;

Finish finish_of(const std::string& reason, bool called) {
  const std::string word = lower(reason);
  if (contains_any(word, {"length", "max_tokens", "context_window"})) return Finish::length;
  if (contains_any(word,
                   {"filter", "refusal", "safety", "recitation", "block", "prohibited", "spii"}))
    return Finish::filtered;
  return called ? Finish::calls : Finish::stop;
}

}  // namespace

ReplyTranslator::ReplyTranslator(Api from, Api to, llm::Envelope envelope)
    : to_(to),
      envelope_(std::move(envelope)),
      reader_(llm::dialect_of(from).upstream.reply_reader()) {}

llm::ReplyWriter& ReplyTranslator::writer(const llm::ReplyFacts& facts, std::string& out) {
  if (writer_) return *writer_;
  if (!facts.id.empty()) envelope_.id = facts.id;
  if (!facts.model.empty()) envelope_.model = facts.model;
  writer_ = llm::dialect_of(to_).client.reply_writer(envelope_, out);
  return *writer_;
}

void ReplyTranslator::read(std::string_view event, const llm::ReplyFacts& facts, std::string& out) {
  const JsonObject object = scan_object(event);
  if (!object) return;
  for (llm::Piece& piece : reader_->read(object)) writer(facts, out).add(std::move(piece), out);
}

void ReplyTranslator::end(const llm::ReplyFacts& facts, const Tokens& estimate, std::string& out) {
  writer(facts, out)
      .end({finish_of(facts.finish_reason, reader_->calls() > 0), facts, estimate}, out);
}

}  // namespace tokenpace::translate
