#pragma once
// Anthropic's Messages API.

#include "llm/dialect/parts.h"

namespace tokenpace::llm::anthropic {

extern const Dialect dialect;

constexpr std::int64_t least_thinking_budget = 1'024;

// Proxies take these fields in OpenAI's chat API too. The second is false where there is no budget.
std::optional<std::string> effort_of(const JsonObject& body);
bool lower_budget(BodyEdits& edits);

CanonicalRequest read_request(const JsonObject& body);
std::unique_ptr<ReplyWriter> reply_writer(const Envelope& envelope, std::string& out);
std::optional<std::string> as_stream(JsonSpan reply, bool with_usage);
std::optional<std::string> as_whole(std::span<const std::string> events);
std::string write_request(const CanonicalRequest& ask, const Destination& to);
std::unique_ptr<PieceReader> reply_reader();

}  // namespace tokenpace::llm::anthropic
