// Writes a CanonicalRequest in Anthropic's Messages API.
#include <algorithm>

#include "base/text.h"
#include "llm/dialect/anthropic/anthropic.h"

namespace tokenpace::llm::anthropic {
namespace {

using Kind = Part::Kind;

constexpr std::int64_t usual_cap = 8'192;

// Anthropic refuses empty text, and thinking that it did not sign.
bool is_sent(const Part& part) {
  if (part.kind == Kind::thinking) return !part.signature.empty();
  return part.kind != Kind::text || !part.text.empty();
}

void write_blocks(JsonWriter& json, std::string_view name, std::span<const Part> parts);

void write_block(JsonWriter& json, const Part& part) {
  constexpr std::array types{"text",     "image",      "document", "thinking", "redacted_thinking",
                             "tool_use", "tool_result"};
  if (part.kind >= Kind::audio) throw Untranslatable("sound or video");
  json.begin_object().text("type", types.at(static_cast<std::size_t>(part.kind)));
  switch (part.kind) {
    case Kind::text:
      put_text(json, "text", part.text);
      break;
    case Kind::image:
    case Kind::document:
      json.key("source").begin_object().text("type", part.url.empty() ? "base64" : "url");
      if (part.url.empty()) put_text(json, "media_type", part.media_type);
      put_text(json, part.url.empty() ? "data" : "url", part.url.empty() ? part.text : part.url);
      json.end_object();
      break;
    case Kind::thinking:
      put_text(json, "thinking", part.text);
      put_text(json, "signature", part.signature);
      break;
    case Kind::redacted_thinking:
      put_text(json, "data", part.signature);
      break;
    case Kind::call:
      put_text(json, "id", part.id);
      put_text(json, "name", part.name);
      json.key("input").raw(part.arguments);
      break;
    default:
      put_text(json, "tool_use_id", part.id);
      write_blocks(json, "content", part.content);
      break;
  }
  put_json(json, "cache_control", part.cache_control);
  json.end_object();
}

void write_blocks(JsonWriter& json, std::string_view name, std::span<const Part> parts) {
  json.key(name).begin_array();
  for (const bool results : {true, false}) {
    for (const Part& part : parts) {
      if (is_sent(part) && (part.kind == Kind::result) == results) write_block(json, part);
    }
  }
  json.end_array();
}

void write_tools(JsonWriter& json, const CanonicalRequest& ask) {
  if (ask.tools.empty()) return;
  json.key("tools").begin_array();
  for (const Function& tool : ask.tools) {
    put_text(json.begin_object(), "name", tool.name);
    put_json(json, "description", tool.description);
    json.key("input_schema").raw(tool.schema["type"] ? tool.schema.raw() : any_object);
    if (tool.strict.is_true()) json.field("strict", true);
    put_json(json, "cache_control", tool.cache_control);
    json.end_object();
  }
  json.end_array();
  if (ask.choice == CanonicalRequest::Choice::unsaid && !ask.one_call_at_most) return;
  constexpr std::array types{"auto", "auto", "any", "none", "tool"};
  json.key("tool_choice")
      .begin_object()
      .text("type", types.at(static_cast<std::size_t>(ask.choice)));
  if (ask.choice == CanonicalRequest::Choice::named) put_text(json, "name", ask.chosen_tool);
  if (ask.one_call_at_most && ask.choice != CanonicalRequest::Choice::none)
    json.field("disable_parallel_tool_use", true);
  json.end_object();
}

// Models before 4.6 take a number of tokens, and no effort.
bool takes_a_budget(const Destination& to) {
  return to.quirks.older_thinking ||
         contains_any(to.model.value_or(""), {"claude-3", "-4-0", "-4-1", "-4-5", "-4-2025"});
}

void write_output(JsonWriter& json, const CanonicalRequest& ask, const Destination& to) {
  const bool budgeted = ask.thinks && takes_a_budget(to);
  const std::int64_t cap =
      ask.output_cap.value_or(usual_cap + (budgeted ? ask.budget_for_effort() : 0));
  json.field("max_tokens", cap);
  if (budgeted) {
    if (cap <= least_thinking_budget)
      throw Untranslatable("reasoning_effort with a cap of 1,024 tokens or fewer");
    json.key("thinking").begin_object().text("type", "enabled");
    json.field("budget_tokens", std::min(ask.budget_for_effort(), cap - 1)).end_object();
  } else if (!ask.effort.empty()) {
    json.key("thinking")
        .begin_object()
        .text("type", ask.thinks ? "adaptive" : "disabled")
        .end_object();
  }
  if (ask.wants_json && !ask.schema) throw Untranslatable("response_format.type \"json_object\"");
  const bool effort = ask.thinks && !budgeted;
  if (!effort && !ask.schema) return;
  json.key("output_config").begin_object();
  if (effort) put_text(json, "effort", ask.effort == "minimal" ? "low" : ask.effort);
  if (ask.schema) {
    put_json(json.key("format").begin_object().text("type", "json_schema"), "schema", ask.schema);
    json.end_object();
  }
  json.end_object();
}

}  // namespace

std::string write_request(const CanonicalRequest& ask, const Destination& to) {
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  if (to.model) json.text("model", *to.model);
  if (std::ranges::any_of(ask.system, is_sent)) write_blocks(json, "system", ask.system);
  json.key("messages").begin_array();
  for (const Turn& turn : ask.turns) {
    if (std::ranges::none_of(turn.parts, is_sent)) continue;
    write_blocks(json.begin_object().text("role", turn.assistant ? "assistant" : "user"), "content",
                 turn.parts);
    json.end_object();
  }
  json.end_array();
  write_tools(json, ask);
  write_output(json, ask, to);
  for (const auto& [name, value] : ask.sampling) {
    if (name == "temperature" && value.number() > 1) throw Untranslatable("a temperature above 1");
    if (name == "seed" || name.ends_with("penalty")) throw Untranslatable(std::string(name));
    put_json(json, name, value);
  }
  put_stops(json, "stop_sequences", ask);
  if (ask.user) {
    put_json(json.key("metadata").begin_object(), "user_id", ask.user);
    json.end_object();
  }
  json.field("stream", ask.stream).end_object();
  return out;
}

}  // namespace tokenpace::llm::anthropic
