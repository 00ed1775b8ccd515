// Writes a CanonicalRequest in OpenAI's chat API.
#include <fmt/format.h>

#include <algorithm>

#include "llm/dialect/openai_chat/openai_chat.h"

namespace tokenpace::llm::openai_chat {
namespace {

using Kind = Part::Kind;

bool is_media(const Part& part) { return part.kind == Kind::image || part.kind == Kind::document; }

void write_part(JsonWriter& json, const Part& part) {
  json.begin_object();
  if (!is_media(part)) {
    put_text(json.text("type", "text"), "text", part.text);
    json.end_object();
    return;
  }
  const std::string url = part.url.empty()
                              ? fmt::format("data:{};base64,{}", part.media_type, part.text)
                              : std::string(part.url);
  if (part.kind == Kind::image) {
    put_text(json.text("type", "image_url").key("image_url").begin_object(), "url", url);
  } else {
    if (!part.url.empty()) throw Untranslatable("a document given by its URL");
    put_text(json.text("type", "file").key("file").begin_object().text("filename", "document.pdf"),
             "file_data", url);
  }
  json.end_object().end_object();
}

// A tool's message holds text alone, so its pictures follow in the user's.
void write_user(JsonWriter& json, const Turn& turn) {
  std::vector<Part> own;
  for (const Part& part : turn.parts) {
    if (part.kind == Kind::text || is_media(part)) own.push_back(part);
    if (part.kind != Kind::result) continue;
    put_text(json.begin_object().text("role", "tool"), "tool_call_id", part.id);
    put_text(json, "content", (part.failed ? "Error: " : "") + joined_text(part.content));
    json.end_object();
    std::ranges::copy_if(part.content, std::back_inserter(own), is_media);
  }
  if (own.empty()) return;
  json.begin_object().text("role", "user");
  if (std::ranges::none_of(own, is_media)) {
    put_text(json, "content", joined_text(own));
  } else {
    json.key("content").begin_array();
    for (const Part& part : own) write_part(json, part);
    json.end_array();
  }
  json.end_object();
}

void write_assistant(JsonWriter& json, const Turn& turn, const Destination& to) {
  if (std::ranges::any_of(turn.parts, is_media))
    throw Untranslatable("an image in an assistant's message");
  put_text(json.begin_object().text("role", "assistant"), "content", joined_text(turn.parts));
  // Engines and DeepSeek want earlier reasoning back; other providers refuse the field.
  const std::string reasoning = joined_text(turn.parts, Kind::thinking);
  if (!reasoning.empty() && (!to.provider || to.provider == "deepseek"))
    put_text(json, "reasoning_content", reasoning);
  if (std::ranges::count(turn.parts, Kind::call, &Part::kind) > 0) {
    json.key("tool_calls").begin_array();
    for (const Part& part : turn.parts) {
      if (part.kind != Kind::call) continue;
      put_text(json.begin_object(), "id", part.id);
      put_text(json.text("type", "function").key("function").begin_object(), "name", part.name);
      json.text("arguments", part.arguments).end_object().end_object();
    }
    json.end_array();
  }
  json.end_object();
}

void write_tools(JsonWriter& json, const CanonicalRequest& ask) {
  if (ask.tools.empty()) return;
  json.key("tools").begin_array();
  for (const Function& tool : ask.tools) {
    put_text(json.begin_object().text("type", "function").key("function").begin_object(), "name",
             tool.name);
    put_json(json, "description", tool.description);
    put_json(json, "parameters", tool.schema);
    put_json(json, "strict", tool.strict);
    json.end_object().end_object();
  }
  json.end_array();
  if (ask.one_call_at_most) json.field("parallel_tool_calls", false);
  if (ask.choice == CanonicalRequest::Choice::named) {
    put_text(json.key("tool_choice")
                 .begin_object()
                 .text("type", "function")
                 .key("function")
                 .begin_object(),
             "name", ask.chosen_tool);
    json.end_object().end_object();
  } else if (ask.choice != CanonicalRequest::Choice::unsaid) {
    json.text("tool_choice",
              std::array{"", "auto", "required", "none"}.at(static_cast<std::size_t>(ask.choice)));
  }
}

}  // namespace

std::string write_request(const CanonicalRequest& ask, const Destination& to) {
  if (!ask.turns.empty() && ask.turns.back().assistant)
    throw Untranslatable("a final assistant message, to be continued");
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  if (to.model) json.text("model", *to.model);
  json.key("messages").begin_array();
  if (const std::string system = joined_text(ask.system); !system.empty()) {
    put_text(json.begin_object().text("role", "system"), "content", system);
    json.end_object();
  }
  for (const Turn& turn : ask.turns) {
    if (turn.assistant) {
      write_assistant(json, turn, to);
    } else {
      write_user(json, turn);
    }
  }
  json.end_array();
  write_tools(json, ask);
  if (ask.output_cap) json.field(cap_field(dialect, to.quirks), ask.output_cap);
  for (const auto& [name, value] : ask.sampling) put_json(json, name, value);
  put_stops(json, "stop", ask);
  if (!ask.effort.empty()) put_text(json, "reasoning_effort", ask.effort);
  if (ask.schema) {
    json.key("response_format")
        .begin_object()
        .text("type", "json_schema")
        .key("json_schema")
        .begin_object();
    put_json(json.text("name", "answer").field("strict", true), "schema", ask.schema);
    json.end_object().end_object();
  }
  json.field("stream", ask.stream);
  // Anthropic's clients are always told their usage.
  if (ask.stream && to.quirks.include_usage)
    json.key("stream_options").raw(R"({"include_usage":true})");
  json.end_object();
  return out;
}

}  // namespace tokenpace::llm::openai_chat
