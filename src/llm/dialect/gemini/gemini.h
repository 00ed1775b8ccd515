#pragma once
// Google's Gemini API.

#include "llm/dialect/parts.h"

namespace tokenpace::llm::gemini {

extern const Dialect dialect;

// Gemini 3 refuses a call that it did not sign, unless it carries this placeholder.
constexpr std::string_view unsigned_call = "skip_thought_signature_validator";

std::string write_request(const CanonicalRequest& ask, const Destination& to);
std::unique_ptr<PieceReader> reply_reader();

}  // namespace tokenpace::llm::gemini
