#pragma once
// Fits JSON schemas to the subsets that providers can enforce.

#include <optional>
#include <string>

#include "base/json_span.h"

namespace tokenpace::llm {

// OpenAI's rule: the root is an object, and each object requires all of its properties and allows
// no other.
bool is_strict(JsonSpan schema);

// Anthropic's rule: no object allows other properties, and bounds are given in words. Nothing where
// an object is meant to take any keys. A schema that already fits keeps its bytes.
std::optional<std::string> closed_schema(JsonSpan schema);

}  // namespace tokenpace::llm
