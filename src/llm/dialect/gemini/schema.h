#pragma once
// Converts a schema from Gemini's subset of OpenAPI to JSON Schema.

#include <string>

#include "base/json_span.h"

namespace tokenpace::llm::gemini {

// Gemini generates only the properties that a schema lists. With `closed` the result says so, as
// other providers demand before they enforce one.
std::string as_json_schema(JsonSpan schema, bool closed);

// Does each object in a JSON Schema require all its properties and allow no others?
bool is_strict_schema(JsonSpan schema);

}  // namespace tokenpace::llm::gemini
