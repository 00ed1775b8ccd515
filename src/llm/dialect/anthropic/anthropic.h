#pragma once
// Anthropic's Messages API.

#include "llm/dialect/parts.h"

namespace tokenpace::llm::anthropic {

extern const Dialect dialect;

constexpr std::int64_t least_thinking_budget = 1'024;

// Proxies take these fields in OpenAI's chat API too. The second is false where there is no budget.
std::optional<std::string> effort_of(const JsonObject& body);
bool lower_budget(BodyEdits& edits);

// Coding agents put a line that begins so in the system prompt. It differs on every call, and is
// for Anthropic's servers to read, not the model.
constexpr std::string_view billing_header = "x-anthropic-billing-header:";

// The effort that stands for a budget of thinking tokens.
constexpr std::string_view effort_for_budget(std::int64_t tokens) {
  if (tokens > 8'192) return "high";
  return tokens > 2'048 ? "medium" : "low";
}

// Reads `thinking`, which proxies and some providers take in OpenAI's chat API too.
void read_thinking(JsonSpan thinking, CanonicalRequest& ask);

std::optional<std::string> without_foreign_reasoning(const JsonObject& body, bool hosted);
CanonicalRequest read_request(const JsonObject& body);
std::unique_ptr<ReplyWriter> reply_writer(const Envelope& envelope, std::string& out);
std::optional<std::string> as_stream(JsonSpan reply, bool with_usage);
std::optional<std::string> as_whole(std::span<const std::string> events);
std::string write_request(const CanonicalRequest& ask, const Destination& to);
std::unique_ptr<PieceReader> reply_reader();

}  // namespace tokenpace::llm::anthropic
