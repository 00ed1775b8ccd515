#pragma once
// OpenAI's Responses API.

#include "llm/dialect/parts.h"

namespace tokenpace::llm::openai_responses {

extern const Dialect dialect;

// It follows the prefix of each id that the gateway makes, as in resp_tokenpace_ or msg_tokenpace_.
constexpr std::string_view gateway_id_infix = "_tokenpace_";

// To and from the canonical form, for translation.
CanonicalRequest read_request(const JsonObject& body);
std::string write_request(const CanonicalRequest& ask, const Destination& to);
std::unique_ptr<PieceReader> reply_reader();
std::unique_ptr<ReplyWriter> reply_writer(const Envelope& envelope, std::string& out);

std::optional<std::string> without_foreign_reasoning(const JsonObject& body, bool hosted);

// For an object whose members are looked up more than once, so that it is scanned only once.
inline JsonObject scanned(JsonSpan object) { return {object.raw(), object.members()}; }

}  // namespace tokenpace::llm::openai_responses
