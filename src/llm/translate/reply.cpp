#include "llm/translate/reply.h"

#include <fmt/format.h>

#include "base/text.h"
#include "llm/dialect/dialect.h"
#include "llm/dialect/signatures.h"

namespace tokenpace::translate {
namespace {

using llm::Finish;
using llm::Piece;

std::optional<Finish> finish_of(Api api, std::string_view reason) {
  if (reason.empty()) return Finish::stop;
  for (const auto& [word, finish] : llm::dialect_of(api).upstream.endings) {
    if (equals_ignoring_case(word, reason)) return finish;
  }
  return std::nullopt;
}

}  // namespace

ReplyTranslator::ReplyTranslator(Api from, Api to, llm::Envelope envelope, ToolChanges tool_changes)
    : from_(from),
      to_(to),
      calls_(std::move(tool_changes), llm::dialect_of(to).plain_call_ids),
      envelope_(std::move(envelope)),
      reader_(llm::dialect_of(from).upstream.reply_reader()) {}

llm::ReplyWriter& ReplyTranslator::writer(const llm::ReplyFacts& facts, std::string& out) {
  if (writer_) return *writer_;
  if (!facts.id.empty()) envelope_.id = facts.id;
  if (!facts.model.empty()) envelope_.model = facts.model;
  writer_ = llm::dialect_of(to_).client.reply_writer(envelope_, out);
  return *writer_;
}

// Where a client's own provider would refuse unsigned reasoning, a signature marks it as another's.
void ReplyTranslator::end_thinking(const llm::ReplyFacts& facts, std::string& out) {
  const llm::ClientSide& client = llm::dialect_of(to_).client;
  if (std::exchange(in_unsigned_thinking_, false) && client.without_foreign_reasoning != nullptr &&
      client.carries_signature == nullptr)
    writer(facts, out)
        .add({.kind = Piece::Kind::thinking, .signature = llm::wrapped({from_})}, out);
}

void ReplyTranslator::add(Piece piece, const llm::ReplyFacts& facts, std::string& out) {
  using On = llm::Signature::On;
  const bool is_call = piece.kind == Piece::Kind::call;
  if (is_call && calls_.is_banned(piece)) return;
  if (piece.kind == Piece::Kind::thinking) {
    in_unsigned_thinking_ = piece.signature.empty();
  } else if (in_unsigned_thinking_) {
    end_thinking(facts, out);
  }
  if (is_call) calls_.restore(piece);
  const auto carries = llm::dialect_of(to_).client.carries_signature;
  if (!piece.signature.empty() && (carries == nullptr || !carries(from_, is_call))) {
    const On on =
        piece.kind == Piece::Kind::redacted_thinking ? On::redacted_thinking : On::thinking;
    std::string signature =
        llm::wrapped({from_, is_call ? On::call : on, std::exchange(piece.signature, {})});
    if (is_call) {
      writer(facts, out)
          .add({.kind = Piece::Kind::thinking, .signature = std::move(signature)}, out);
    } else {
      piece.kind = Piece::Kind::thinking;
      piece.signature = std::move(signature);
    }
  }
  writer(facts, out).add(std::move(piece), out);
}

void ReplyTranslator::read(std::string_view event, const llm::ReplyFacts& facts, std::string& out) {
  const JsonObject object = scan_object(event);
  if (!object || !untranslatable_.empty()) return;
  try {
    for (Piece& piece : reader_->read(object)) add(std::move(piece), facts, out);
  } catch (const llm::Untranslatable& refusal) {
    untranslatable_ = refusal.what();
  }
}

std::optional<std::string> ReplyTranslator::failure(const llm::ReplyFacts& facts) const {
  if (!untranslatable_.empty())
    return fmt::format("the reply holds {}, which the gateway cannot translate", untranslatable_);
  if (finish_of(from_, facts.finish_reason)) return std::nullopt;
  return fmt::format("the reply ended with {}", printable(facts.finish_reason, 80));
}

void ReplyTranslator::end(const llm::ReplyFacts& facts, const Tokens& estimate, std::string& out) {
  Finish finish = finish_of(from_, facts.finish_reason).value_or(Finish::stop);
  // Engines and Gemini say "stop" after a call, and some say "tool_calls" after none.
  if (finish == Finish::stop || finish == Finish::calls)
    finish = reader_->calls() > 0 ? Finish::calls : Finish::stop;
  if (finish == Finish::stop && reader_->refused()) finish = Finish::filtered;
  try {
    end_thinking(facts, out);
    for (Piece& piece : calls_.finish()) writer(facts, out).add(std::move(piece), out);
    writer(facts, out).end({finish, facts, estimate}, out);
  } catch (const llm::Untranslatable& refusal) {
    untranslatable_ = refusal.what();
  }
}

}  // namespace tokenpace::translate
