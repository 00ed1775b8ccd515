// Writes a CanonicalRequest in OpenAI's Responses API, so that the target need keep no state.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/hash.h"
#include "base/text.h"
#include "llm/dialect/openai_responses/openai_responses.h"
#include "llm/dialect/strict_schema.h"

namespace tokenpace::llm::openai_responses {
namespace {

void write_input_part(JsonWriter& json, const Part& part) {
  json.begin_object();
  if (part.kind == Part::Kind::text) {
    put_text(json.text("type", "input_text"), "text", part.text);
    json.end_object();
    return;
  }
  const std::string url = part.url.empty()
                              ? fmt::format("data:{};base64,{}", part.media_type, part.text)
                              : std::string(part.url);
  if (part.kind == Part::Kind::image) {
    put_text(json.text("type", "input_image"), "image_url", url);
    put_text(json, "detail", part.detail.empty() ? "auto" : part.detail);
  } else if (part.kind == Part::Kind::document) {
    put_text(json.text("type", "input_file"), part.url.empty() ? "file_data" : "file_url", url);
    const char* usual_name = part.media_type.starts_with("text") ? "document.txt" : "document.pdf";
    if (part.url.empty()) put_text(json, "filename", part.name.empty() ? usual_name : part.name);
  } else if (part.kind == Part::Kind::audio) {
    put_text(json.text("type", "input_audio"), "audio_url", url);
  } else {
    throw Untranslatable(part.is_media() ? "video" : "reasoning or a call in a user's message");
  }
  json.end_object();
}

// Text alone goes as a string, which every server takes.
void write_content(JsonWriter& json, std::string_view name, std::span<const Part> parts,
                   bool failed = false) {
  if (std::ranges::all_of(parts, [](const Part& part) { return part.kind == Part::Kind::text; })) {
    put_text(json, name, (failed ? "Error: " : "") + joined_text(parts));
    return;
  }
  json.key(name).begin_array();
  if (failed) write_input_part(json, {.text = "Error:"});
  for (const Part& part : parts) write_input_part(json, part);
  json.end_array();
}

void write_user_items(JsonWriter& json, const Turn& turn) {
  std::vector<Part> own;
  for (const Part& part : turn.parts) {
    if (part.kind != Part::Kind::result) {
      own.push_back(part);
      continue;
    }
    put_text(json.begin_object().text("type", "function_call_output"), "call_id", part.id);
    write_content(json, "output", part.content, part.failed);
    json.end_object();
  }
  if (own.empty()) return;
  write_content(json.begin_object().text("type", "message").text("role", "user"), "content", own);
  json.end_object();
}

// OpenAI takes only its own encrypted reasoning. Engines and DeepSeek want the text back.
void write_reasoning_item(JsonWriter& json, const Part& part, const Destination& to) {
  const bool encrypted = !part.signature.empty();
  if (!encrypted && to.hosted && to.provider != "deepseek") return;
  json.begin_object().text("type", "reasoning");
  if (encrypted) {
    put_text(json, "encrypted_content", part.signature);
  } else {
    json.text("id", fmt::format("rs_{:016x}", hash_of(part.text))).key("summary").raw("[]");
  }
  json.key(encrypted ? "summary" : "content").begin_array();
  if (!part.text.empty()) {
    put_text(json.begin_object().text("type", encrypted ? "summary_text" : "reasoning_text"),
             "text", part.text);
    json.end_object();
  }
  json.end_array().end_object();
}

void write_assistant_item(JsonWriter& json, const Part& part, const Destination& to) {
  if (part.kind == Part::Kind::thinking || part.kind == Part::Kind::redacted_thinking) {
    write_reasoning_item(json, part, to);
  } else if (part.kind == Part::Kind::call) {
    put_text(json.begin_object().text("type", "function_call"), "call_id", part.id);
    put_text(json, "name", part.name);
    json.text("arguments", part.arguments).end_object();
  } else if (part.kind != Part::Kind::text) {
    throw Untranslatable("media or a tool's result in an assistant's message");
  } else if (!part.text.empty()) {
    put_text(json.begin_object().text("type", "message").text("role", "assistant"), "content",
             part.text);
    json.end_object();
  }
}

void write_tools(JsonWriter& json, const CanonicalRequest& ask) {
  if (ask.tools.empty()) return;
  json.key("tools").begin_array();
  for (const Function& tool : ask.tools) {
    put_text(json.begin_object().text("type", "function"), "name", tool.name);
    put_json(json, "description", tool.description);
    json.key("parameters").raw(tool.schema ? tool.schema.raw() : any_object);
    // This API alone is strict by default, which makes every parameter required.
    json.field("strict", tool.strict.is_true()).end_object();
  }
  json.end_array();
  if (ask.one_call_at_most) json.field("parallel_tool_calls", false);
  if (ask.choice == CanonicalRequest::Choice::named) {
    put_text(json.key("tool_choice").begin_object().text("type", "function"), "name",
             ask.chosen_tool);
    json.end_object();
  } else if (ask.choice != CanonicalRequest::Choice::unsaid) {
    json.text("tool_choice",
              std::array{"", "auto", "required", "none"}.at(static_cast<std::size_t>(ask.choice)));
  }
}

void write_text_options(JsonWriter& json, const CanonicalRequest& ask, JsonSpan verbosity) {
  if (!verbosity && !ask.wants_json && !ask.schema) return;
  put_json(json.key("text").begin_object(), "verbosity", verbosity);
  if (ask.schema) {
    json.key("format").begin_object().text("type", "json_schema");
    put_json(json, "name", ask.schema_name ? ask.schema_name : JsonSpan(R"("answer")"));
    put_json(json, "description", ask.schema_description);
    put_json(json, "schema", ask.schema);
    json.field("strict", ask.schema_strict ? ask.schema_strict.is_true() : is_strict(ask.schema));
    json.end_object();
  } else if (ask.wants_json) {
    json.key("format").raw(R"({"type":"json_object"})");
  }
  json.end_object();
}

void write_settings(JsonWriter& json, const CanonicalRequest& ask, const Destination& to) {
  if (!ask.stops.empty()) throw Untranslatable("stop sequences");
  if (ask.output_cap) {
    const std::int64_t least = to.hosted || to.quirks.cap_of_16 ? dialect.least_cap : 0;
    json.field("max_output_tokens", std::max(*ask.output_cap, least));
  }
  JsonSpan verbosity;
  for (const auto& [name, value] : ask.sampling) {
    if (name == "verbosity") {
      verbosity = value;
    } else if (is_one_of(name, {"temperature", "top_p", "presence_penalty", "frequency_penalty"})) {
      put_json(json, name, value);
    } else {
      throw Untranslatable(std::string(name));
    }
  }
  write_text_options(json, ask, verbosity);
  if (ask.thinks || !ask.effort.empty()) {
    json.key("reasoning").begin_object();
    if (!ask.effort.empty()) put_text(json, "effort", ask.effort);
    if (ask.thinks) json.text("summary", "auto");
    json.end_object();
  }
  // OpenAI's models that do not reason refuse this.
  if (!contains_any(to.model.value_or(""), {"gpt-3", "gpt-4"}))
    json.key("include").raw(R"(["reasoning.encrypted_content"])");
}

}  // namespace

std::string write_request(const CanonicalRequest& ask, const Destination& to) {
  if (ask.continues) throw Untranslatable("a final assistant message, to be continued");
  if (std::ranges::any_of(ask.system, &Part::is_media))
    throw Untranslatable("media in a system prompt");
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  if (to.model) json.text("model", *to.model);
  json.key("input").begin_array();
  // Not as `instructions`: JSON mode looks for the word JSON in the input alone.
  if (const std::string system = joined_text(ask.system); !system.empty()) {
    put_text(json.begin_object().text("type", "message").text("role", "system"), "content", system);
    json.end_object();
  }
  for (const Turn& turn : ask.turns) {
    if (!turn.assistant) {
      write_user_items(json, turn);
      continue;
    }
    for (const Part& part : turn.parts) write_assistant_item(json, part, to);
  }
  json.end_array();
  write_tools(json, ask);
  write_settings(json, ask, to);
  json.field("stream", ask.stream).field("store", false).end_object();
  return out;
}

}  // namespace tokenpace::llm::openai_responses
