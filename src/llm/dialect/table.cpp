// The one list of dialects.
#include "llm/dialect/anthropic/anthropic.h"
#include "llm/dialect/gemini/gemini.h"
#include "llm/dialect/http_service/http_service.h"
#include "llm/dialect/ollama/ollama.h"
#include "llm/dialect/openai_audio/openai_audio.h"
#include "llm/dialect/openai_chat/openai_chat.h"
#include "llm/dialect/openai_responses/openai_responses.h"
#include "llm/dialect/realtime/realtime.h"
#include "llm/dialect/retrieval/retrieval.h"

namespace tokenpace::llm {
namespace {

constexpr std::array table{
    &openai_chat::dialect,  &openai_chat::completions, &openai_responses::dialect,
    &anthropic::dialect,    &gemini::dialect,          &ollama::dialect,
    &retrieval::embeddings, &retrieval::rerank,        &openai_audio::transcriptions,
    &openai_audio::speech,  &realtime::openai,         &realtime::gemini_live,
    &http_service::dialect};
static_assert(table.size() == names_of(Api{}).size());

}  // namespace

std::span<const Dialect* const> dialects() { return table; }
const Dialect& dialect_of(Api api) { return *table.at(static_cast<std::size_t>(api)); }

}  // namespace tokenpace::llm
