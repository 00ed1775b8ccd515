#include "llm/dialect/retrieval/retrieval.h"

namespace tokenpace::llm::retrieval {

const Dialect embeddings{.api = Api::openai_embeddings, .endpoint = "/embeddings"};
const Dialect rerank{.api = Api::rerank, .endpoint = "/rerank"};

}  // namespace tokenpace::llm::retrieval
