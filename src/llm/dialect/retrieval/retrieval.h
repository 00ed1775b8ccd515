#pragma once
// Embeddings and reranking.

#include "llm/dialect/dialect.h"

namespace tokenpace::llm::retrieval {

extern const Dialect embeddings, rerank;

}  // namespace tokenpace::llm::retrieval
