// Writes a CanonicalRequest in Anthropic's Messages API.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/base64.h"
#include "base/text.h"
#include "llm/dialect/anthropic/anthropic.h"
#include "llm/dialect/model_quirks.h"
#include "llm/dialect/strict_schema.h"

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

// A file of text goes as text: base64 is for pictures and PDF files alone.
void write_source(JsonWriter& json, const Part& part) {
  json.key("source").begin_object();
  if (!part.url.empty()) {
    put_text(json.text("type", "url"), "url", part.url);
  } else if (part.kind == Kind::image || part.media_type.ends_with("pdf")) {
    put_text(json.text("type", "base64"), "media_type", part.media_type);
    put_text(json, "data", part.text);
  } else {
    const auto text = from_base64(JsonSpan(fmt::format("\"{}\"", part.text)).text());
    if (!text || !is_utf8(*text)) throw Untranslatable("a file that is neither PDF nor text");
    json.text("type", "text").text("media_type", "text/plain").text("data", *text);
  }
  json.end_object();
}

void write_block(JsonWriter& json, const Part& part) {
  constexpr std::array types{"text",     "image",      "document", "thinking", "redacted_thinking",
                             "tool_use", "tool_result"};
  if (part.kind >= Kind::audio) throw Untranslatable("audio or video");
  json.begin_object().text("type", types.at(static_cast<std::size_t>(part.kind)));
  switch (part.kind) {
    case Kind::text:
      put_text(json, "text", part.text);
      break;
    case Kind::image:
    case Kind::document:
      write_source(json, part);
      if (part.kind == Kind::document && !part.name.empty()) put_text(json, "title", part.name);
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
      if (part.failed) json.field("is_error", true);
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

// It must say that it is an object's, which other APIs leave implied.
std::string input_schema_of(const Function& tool) {
  if (tool.schema.members().empty()) return std::string(any_object);
  if (tool.schema["type"]) return std::string(tool.schema.raw());
  return with_members(scan_object(tool.schema.raw()), std::array{BodyField{"type", R"("object")"}});
}

void write_tools(JsonWriter& json, const CanonicalRequest& ask) {
  if (ask.tools.empty()) return;
  json.key("tools").begin_array();
  for (const Function& tool : ask.tools) {
    put_text(json.begin_object(), "name", tool.name);
    put_json(json, "description", tool.description);
    std::optional<std::string> schema = input_schema_of(tool);
    if (tool.strict.is_true()) {
      schema = closed_schema(JsonSpan(*schema));
      if (!schema) throw Untranslatable("a strict tool whose schema has an open object");
      json.field("strict", true);
    }
    json.key("input_schema").raw(*schema);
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
  return with_models_quirks(to.quirks, Api::anthropic, to.model.value_or("")).older_thinking;
}

// With a budget, Anthropic refuses a forced call, and a tool loop that it did not begin by
// thinking.
bool can_think_on_a_budget(const CanonicalRequest& ask) {
  using Choice = CanonicalRequest::Choice;
  if (ask.choice == Choice::required || ask.choice == Choice::named) return false;
  bool in_loop = false;
  for (const Turn& turn : std::views::reverse(ask.turns)) {
    if (!turn.assistant && std::ranges::count(turn.parts, Kind::result, &Part::kind) == 0) break;
    if (std::ranges::any_of(turn.parts, [](const Part& part) { return !part.signature.empty(); }))
      return true;
    in_loop = true;
  }
  return !in_loop;
}

// Writes the cap too, and returns the effort that output_config is to name.
std::string_view write_thinking(JsonWriter& json, const CanonicalRequest& ask,
                                const Destination& to) {
  const bool thinks = ask.thinks && (!takes_a_budget(to) || can_think_on_a_budget(ask));
  const bool budgeted = thinks && takes_a_budget(to);
  const std::int64_t budget = std::max(ask.budget_for_effort(), least_thinking_budget);
  const std::int64_t cap = ask.output_cap.value_or(usual_cap + (budgeted ? budget : 0));
  json.field("max_tokens", cap);
  if (budgeted) {
    if (cap <= least_thinking_budget)
      throw Untranslatable("reasoning_effort with a cap of 1,024 tokens or fewer");
    json.key("thinking").begin_object().text("type", "enabled");
    json.field("budget_tokens", std::min(budget, cap - 1)).end_object();
  } else if (thinks || !ask.effort.empty()) {
    json.key("thinking").raw(thinks ? R"({"type":"adaptive"})" : R"({"type":"disabled"})");
  }
  if (!thinks || budgeted) return {};
  if (ask.effort.empty() && ask.thinking_budget) return effort_for_budget(*ask.thinking_budget);
  return ask.effort == "minimal" ? "low" : std::string_view(ask.effort);
}

void write_output(JsonWriter& json, std::string_view effort,
                  const std::optional<std::string>& schema) {
  if (effort.empty() && !schema) return;
  json.key("output_config").begin_object();
  if (!effort.empty()) put_text(json, "effort", effort);
  if (schema) {
    json.key("format").begin_object().text("type", "json_schema").key("schema").raw(*schema);
    json.end_object();
  }
  json.end_object();
}

// What output_config cannot say of the answer's form is asked for in words.
std::string format_instruction(const CanonicalRequest& ask, bool enforced) {
  std::string text;
  if ((ask.wants_json || ask.schema) && !enforced) {
    if (ask.schema_strict.is_true()) throw Untranslatable("a strict schema with an open object");
    const std::string quoted = json_string(
        fmt::format("Answer with one JSON {}, and no other text or code fence.{}{}",
                    ask.schema ? "value" : "object",
                    ask.schema ? " It must match this schema: " : "", ask.schema.raw()));
    text = JsonSpan(quoted).escaped();
  }
  if (const std::string_view purpose = ask.schema_description.escaped(); !purpose.empty())
    text.append(text.empty() ? "" : "\\n").append("About the answer's format: ").append(purpose);
  return text;
}

void write_system(JsonWriter& json, const CanonicalRequest& ask, bool schema_is_enforced) {
  if (std::ranges::any_of(ask.system, &Part::is_media))
    throw Untranslatable("an image or file in a system message");
  const std::string instruction = format_instruction(ask, schema_is_enforced);
  std::vector<Part> system = ask.system;
  system.push_back({.text = instruction});
  if (std::ranges::any_of(system, is_sent)) write_blocks(json, "system", system);
}

}  // namespace

std::string write_request(const CanonicalRequest& ask, const Destination& to) {
  // Without it, the model would be asked to continue its own last message.
  if (!ask.turns.empty() && !ask.turns.back().assistant &&
      std::ranges::none_of(ask.turns.back().parts, is_sent))
    throw Untranslatable("a last message with empty content");
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  if (to.model) json.text("model", *to.model);
  const std::optional<std::string> schema = ask.schema ? closed_schema(ask.schema) : std::nullopt;
  write_system(json, ask, schema.has_value());
  json.key("messages").begin_array();
  for (const Turn& turn : ask.turns) {
    if (std::ranges::none_of(turn.parts, is_sent)) continue;
    write_blocks(json.begin_object().text("role", turn.assistant ? "assistant" : "user"), "content",
                 turn.parts);
    json.end_object();
  }
  json.end_array();
  write_tools(json, ask);
  write_output(json, write_thinking(json, ask, to), schema);
  for (const auto& [name, value] : ask.sampling) {
    if (name == "temperature" && value.number() > 1) throw Untranslatable("a temperature above 1");
    if (!is_one_of(name, {"temperature", "top_p", "top_k"}))
      throw Untranslatable(std::string(name));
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
