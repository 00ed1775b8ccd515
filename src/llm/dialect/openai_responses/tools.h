#pragma once
// The tools of a request in OpenAI's Responses API.

#include "llm/dialect/canonical_request.h"

namespace tokenpace::llm::openai_responses {

// A tool that OpenAI defines and the client runs. Other APIs get it as a function, in a namespace
// by which its calls are known again.
struct BuiltInTool {
  std::string_view type;
  std::string_view arguments;  // the member of its call that holds them
  std::string_view description, schema;
};
constexpr std::string_view built_in_space = "built_in";
const BuiltInTool* built_in_tool(std::string_view type);  // null for any other type

// A tool with no namespace is in "functions", so that name adds nothing.
inline std::string_view namespace_of(JsonSpan name) {
  return name.is("functions") ? std::string_view() : name.escaped();
}

// Each replaces any earlier tool of its name, since a conversation can load one twice.
void add_tools(JsonSpan tools, CanonicalRequest& ask);
// After all the tools have been added.
void read_tool_choice(JsonSpan choice, CanonicalRequest& ask);

bool has_hosted_tools(const JsonObject& body);

}  // namespace tokenpace::llm::openai_responses
