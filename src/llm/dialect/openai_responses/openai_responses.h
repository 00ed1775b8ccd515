#pragma once
// OpenAI's Responses API.

#include "llm/dialect/parts.h"

namespace tokenpace::llm::openai_responses {

extern const Dialect dialect;

}  // namespace tokenpace::llm::openai_responses
