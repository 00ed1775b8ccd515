#pragma once
// Voice over a WebSocket.

#include "llm/dialect/dialect.h"

namespace tokenpace::llm::realtime {

extern const Dialect openai, gemini_live;

}  // namespace tokenpace::llm::realtime
