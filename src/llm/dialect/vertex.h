#pragma once
// How Vertex AI's requests differ from those of the APIs that it serves.

#include <optional>
#include <string>
#include <string_view>

#include "llm/dialect/dialect.h"

namespace tokenpace::llm::vertex {

constexpr std::string_view claude_version = "vertex-2023-10-16";

// The API under a base such as /v1/projects/P/locations/L/publishers/anthropic.
std::optional<Api> api_of_publisher(std::string_view base);
bool serves_claude(const Target& target);

// These three are for Claude, whose model is in the path. They are relative to the base.
std::string claude_path(std::string_view model, bool stream);
std::optional<PathCall> read_claude_path(std::string_view path);
constexpr std::string_view claude_counting_path = "/models/count-tokens:rawPredict";

// Anthropic's body as Vertex takes it. Only a request to count tokens names its model there.
// `version` is any that a client asked for in its header, which Vertex reads from the body.
std::string claude_body(const JsonObject& body, bool counts_tokens, std::string_view version = {});

// Unchanged for any other target.
CountRequest fitted(CountRequest request, const Target& target);

}  // namespace tokenpace::llm::vertex
