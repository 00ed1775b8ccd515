#pragma once
// Carries the reasoning of another API's model through a Gemini client. Such a client may not have
// asked to see thoughts, or may leave them out of its history, but it always sends back a part's
// signature. So the reasoning travels in the signature of the part that follows it.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "llm/dialect/canonical_reply.h"
#include "llm/dialect/canonical_request.h"

namespace tokenpace::llm::gemini {

std::string pack_reasoning(std::span<const Piece> thoughts);
// Nothing where the signature is not one of those, or is damaged.
std::optional<std::vector<Part>> unpack_reasoning(JsonSpan signature, CanonicalRequest& ask);

std::optional<std::string> without_foreign_reasoning(const JsonObject& body, bool hosted);

}  // namespace tokenpace::llm::gemini
