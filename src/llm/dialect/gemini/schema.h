#pragma once
// Converts a schema from Gemini's subset of OpenAPI to JSON Schema.

#include <string>

#include "base/json_span.h"

namespace tokenpace::llm::gemini {

// Gemini generates only the properties that a schema lists. With `closed` the result says so, as
// other providers demand before they enforce one.
std::string as_json_schema(JsonSpan schema, bool closed);

}  // namespace tokenpace::llm::gemini
