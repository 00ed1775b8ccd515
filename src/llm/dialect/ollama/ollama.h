#pragma once
// Ollama's own chat API.

#include "llm/dialect/parts.h"

namespace tokenpace::llm::ollama {

extern const Dialect dialect;

}  // namespace tokenpace::llm::ollama
