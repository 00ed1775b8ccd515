// Reads a request in Anthropic's Messages API into a CanonicalRequest.
#include "llm/dialect/anthropic/anthropic.h"

namespace tokenpace::llm::anthropic {
namespace {

using Kind = Part::Kind;

std::vector<Part> read_content(JsonSpan content);

Part read_media(Kind kind, JsonSpan block) {
  if (block["citations"]["enabled"].is_true()) throw Untranslatable("a document's citations");
  const JsonSpan source = block["source"];
  const JsonSpan type = source["type"];
  if (type.is("url")) return {.kind = kind, .url = text_of(source["url"], "source.url")};
  if (type.is("text")) return {.text = text_of(source["data"], "source.data")};
  if (!type.is("base64")) refuse_kind("messages[].content[].source.type", type);
  return {.kind = kind,
          .text = text_of(source["data"], "source.data"),
          .media_type = text_of(source["media_type"], "source.media_type")};
}

Part read_block(JsonSpan block) {
  const JsonSpan type = block["type"];
  if (type.is("text")) return {.text = text_of(block["text"], "a block's text")};
  if (type.is("image")) return read_media(Kind::image, block);
  if (type.is("document")) return read_media(Kind::document, block);
  if (type.is("thinking"))
    return {.kind = Kind::thinking,
            .text = block["thinking"].escaped(),
            .signature = block["signature"].escaped()};
  if (type.is("redacted_thinking")) return {.kind = Kind::redacted_thinking};
  if (type.is("tool_result")) {
    return {.kind = Kind::result,
            .id = text_of(block["tool_use_id"], "tool_use_id"),
            .failed = block["is_error"].is_true(),
            .content = read_content(block["content"])};
  }
  if (!type.is("tool_use")) refuse_kind("messages[].content[].type", type);
  return {.kind = Kind::call,
          .id = text_of(block["id"], "a tool_use's id"),
          .name = text_of(block["name"], "a tool_use's name"),
          .arguments = std::string(block["input"].is_object() ? block["input"].raw() : "{}")};
}

std::vector<Part> read_content(JsonSpan content) {
  if (content.is_string()) return {{.text = content.escaped()}};
  std::vector<Part> parts;
  for (const JsonSpan block : list_of(content, "content")) parts.push_back(read_block(block));
  return parts;
}

void read_tools(const JsonObject& body, CanonicalRequest& ask) {
  for (const JsonSpan tool : list_of(body["tools"], "tools")) {
    if (tool["type"] && !tool["type"].is("custom")) refuse_kind("tools[].type", tool["type"]);
    allow_only(tool.members(), "tools[]",
               "type name description input_schema strict cache_control eager_input_streaming");
    ask.tools.push_back({text_of(tool["name"], "tools[].name"), tool["description"],
                         tool["input_schema"], tool["strict"]});
  }
  const JsonSpan choice = body["tool_choice"];
  if (!choice) return;
  const JsonSpan type = choice["type"];
  if (type.is("auto")) ask.choice = CanonicalRequest::Choice::automatic;
  if (type.is("any")) ask.choice = CanonicalRequest::Choice::required;
  if (type.is("none")) ask.choice = CanonicalRequest::Choice::none;
  if (type.is("tool")) ask.choice = CanonicalRequest::Choice::named;
  if (ask.choice == CanonicalRequest::Choice::unsaid) refuse_kind("tool_choice.type", type);
  ask.chosen_tool = choice["name"].escaped();
  ask.one_call_at_most = choice["disable_parallel_tool_use"].is_true();
}

void read_thinking(const JsonObject& body, CanonicalRequest& ask) {
  const JsonSpan type = body["thinking"]["type"];
  ask.thinks = type.is("enabled") || type.is("adaptive");
  if (body["thinking"] && !ask.thinks && !type.is("disabled")) refuse_kind("thinking.type", type);
  ask.thinking_budget = count_of(body["thinking"]["budget_tokens"], "thinking.budget_tokens");
  if (ask.thinking_budget) ask.effort = "low";
  if (ask.thinking_budget > 2'048) ask.effort = "medium";
  if (ask.thinking_budget > 8'192) ask.effort = "high";
  if (const JsonSpan effort = body["output_config"]["effort"])
    ask.effort = text_of(effort, "output_config.effort");
}

}  // namespace

CanonicalRequest read_request(const JsonObject& body) {
  allow_only(body.members, "",
             "model messages system stream max_tokens stop_sequences temperature top_p top_k tools "
             "tool_choice thinking output_config metadata service_tier cache_control");
  allow_only(body["output_config"].members(), "output_config", "effort format");
  CanonicalRequest ask{.system = read_content(body["system"]),
                       .stream = body["stream"].is_true(),
                       .output_cap = count_of(body["max_tokens"], "max_tokens"),
                       .stops = list_of(body["stop_sequences"], "stop_sequences"),
                       .schema = body["output_config"]["format"]["schema"]};
  ask.wants_json = static_cast<bool>(ask.schema);
  for (const JsonSpan message : list_of(body["messages"], "messages")) {
    const JsonSpan role = message["role"];
    if (!role.is("user") && !role.is("assistant")) refuse_kind("messages[].role", role);
    ask.add(role.is("assistant"), read_content(message["content"]));
  }
  for (const std::string_view name : {"temperature", "top_p", "top_k"}) {
    if (body[name]) ask.sampling.emplace_back(name, body[name]);
  }
  read_tools(body, ask);
  read_thinking(body, ask);
  return ask;
}

}  // namespace tokenpace::llm::anthropic
