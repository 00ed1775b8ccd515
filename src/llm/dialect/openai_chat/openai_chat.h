#pragma once
// OpenAI's chat API, and its older completions API, which answers in the same envelope.

#include "llm/dialect/parts.h"

namespace tokenpace::llm::openai_chat {

extern const Dialect dialect, completions;

std::optional<std::string> without_foreign_reasoning(const JsonObject& body, bool hosted);
CanonicalRequest read_request(const JsonObject& body);
std::unique_ptr<ReplyWriter> reply_writer(const Envelope& envelope, std::string& out);
std::optional<std::string> as_stream(JsonSpan reply, bool with_usage);
std::optional<std::string> as_whole(std::span<const std::string> events);
std::string write_request(const CanonicalRequest& ask, const Destination& to);
std::unique_ptr<PieceReader> reply_reader();

// Where Google puts a call's signature in this API.
void write_extra_content(JsonWriter& json, std::string_view signature);

void read_chunk(Json chunk, ReplyFacts& facts, Delta& delta);

// OpenAI's other APIs give errors in the same shape.
void write_error(JsonWriter& json, const Problem& problem);
std::string error_object(const Problem& problem);
std::string error_chunk(const Problem& problem);

}  // namespace tokenpace::llm::openai_chat
