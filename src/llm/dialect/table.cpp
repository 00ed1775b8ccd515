// The one list of dialects.
#include "llm/dialect/anthropic/anthropic.h"
#include "llm/dialect/gemini/gemini.h"
#include "llm/dialect/ollama/ollama.h"
#include "llm/dialect/openai_chat/openai_chat.h"
#include "llm/dialect/openai_responses/openai_responses.h"

namespace tokenpace::llm {
namespace {

constexpr std::array table{&openai_chat::dialect,      &openai_chat::completions,
                           &openai_responses::dialect, &anthropic::dialect,
                           &gemini::dialect,           &ollama::dialect};
static_assert(table.size() == names_of(Api{}).size());

}  // namespace

std::span<const Dialect* const> dialects() { return table; }
const Dialect& dialect_of(Api api) { return *table.at(static_cast<std::size_t>(api)); }

}  // namespace tokenpace::llm
