// Writes a CanonicalRequest in OpenAI's chat API.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "llm/dialect/anthropic/anthropic.h"
#include "llm/dialect/openai_chat/openai_chat.h"
#include "llm/dialect/strict_schema.h"

namespace tokenpace::llm::openai_chat {
namespace {

using Kind = Part::Kind;

// These providers take only what OpenAI's own API has. Engines and others add to it.
bool is_openai(const Destination& to) { return to.provider == "openai" || to.provider == "azure"; }

std::string url_of(const Part& part) {
  return part.url.empty() ? fmt::format("data:{};base64,{}", part.media_type, part.text)
                          : std::string(part.url);
}

std::string_view audio_format_of(const Part& part) {
  if (part.kind != Kind::audio || !part.url.empty()) return {};
  if (contains(part.media_type, "wav")) return "wav";
  return contains_any(part.media_type, {"mp3", "mpeg"}) ? "mp3" : "";
}

void write_part(JsonWriter& json, const Part& part, const Destination& to) {
  const auto open = [&](std::string_view type) -> JsonWriter& {
    return json.text("type", type).key(type).begin_object();
  };
  json.begin_object();
  if (!part.is_media()) {
    put_text(json.text("type", "text"), "text", part.text);
    json.end_object();
    return;
  }
  if (part.kind == Kind::image) {
    put_text(open("image_url"), "url", url_of(part));
    if (!part.detail.empty()) put_text(json, "detail", part.detail);
  } else if (part.kind == Kind::document) {
    if (!part.url.empty()) throw Untranslatable("a document given by its URL");
    put_text(open("file"), "filename", part.name.empty() ? "document.pdf" : part.name);
    put_text(json, "file_data", url_of(part));
  } else if (const std::string_view format = audio_format_of(part); !format.empty()) {
    put_text(open("input_audio").text("format", format), "data", part.text);
  } else {
    if (is_openai(to)) throw Untranslatable("video, or audio that is not inline WAV or MP3,");
    put_text(open(part.kind == Kind::audio ? "audio_url" : "video_url"), "url", url_of(part));
  }
  json.end_object().end_object();
}

// A tool's message holds text alone, so its pictures follow in the user's.
void write_user(JsonWriter& json, const Turn& turn, const Destination& to) {
  std::vector<Part> own;
  for (const Part& part : turn.parts) {
    if (part.kind == Kind::text || part.is_media()) own.push_back(part);
    if (part.kind != Kind::result) continue;
    put_text(json.begin_object().text("role", "tool"), "tool_call_id", part.id);
    put_text(json, "content", (part.failed ? "Error: " : "") + joined_text(part.content));
    json.end_object();
    std::ranges::copy_if(part.content, std::back_inserter(own), &Part::is_media);
  }
  if (own.empty()) return;
  json.begin_object().text("role", "user");
  if (std::ranges::none_of(own, &Part::is_media)) {
    put_text(json, "content", joined_text(own));
  } else {
    json.key("content").begin_array();
    for (const Part& part : own) write_part(json, part, to);
    json.end_array();
  }
  json.end_object();
}

void write_assistant(JsonWriter& json, const Turn& turn, const Destination& to, bool is_prefix) {
  if (std::ranges::any_of(turn.parts, &Part::is_media))
    throw Untranslatable("an image, audio or file in an assistant's message");
  put_text(json.begin_object().text("role", "assistant"), "content", joined_text(turn.parts));
  // Engines and DeepSeek want earlier reasoning back; other providers refuse the field.
  const std::string reasoning = joined_text(turn.parts, Kind::thinking);
  if (!reasoning.empty() && (!to.hosted || !to.provider || to.provider == "deepseek"))
    put_text(json, "reasoning_content", reasoning);
  if (is_prefix) json.field("prefix", true);
  if (std::ranges::count(turn.parts, Kind::call, &Part::kind) > 0) {
    json.key("tool_calls").begin_array();
    for (const Part& part : turn.parts) {
      if (part.kind != Kind::call) continue;
      put_text(json.begin_object(), "id", part.id);
      put_text(json.text("type", "function").key("function").begin_object(), "name", part.name);
      json.text("arguments", part.arguments).end_object();
      if (!part.signature.empty() && contains(to.model.value_or(""), "gemini"))
        write_extra_content(json, part.signature);
      json.end_object();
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

void write_sampling(JsonWriter& json, const CanonicalRequest& ask, const Destination& to) {
  for (const auto& [name, value] : ask.sampling) {
    const bool standard = is_one_of(name, {"temperature", "top_p", "seed", "presence_penalty",
                                           "frequency_penalty", "verbosity"});
    if (!standard && (is_openai(to) || !is_one_of(name, {"top_k", "min_p", "repetition_penalty"})))
      throw Untranslatable(std::string(name));
    put_json(json, name, value);
    // llama.cpp's name for it. An engine ignores the one that it does not know.
    if (name == "repetition_penalty" && !to.hosted) put_json(json, "repeat_penalty", value);
  }
}

void write_effort(JsonWriter& json, const CanonicalRequest& ask, const Destination& to) {
  if (!ask.effort.empty()) {
    put_text(json, "reasoning_effort", ask.effort);
  } else if (ask.thinking_budget) {
    json.text("reasoning_effort", anthropic::effort_for_budget(*ask.thinking_budget));
  }
  // In an engine, it is the model's template that turns thinking on or off.
  const bool has_no_level = ask.thinks && ask.effort.empty() && !ask.thinking_budget;
  if (!to.hosted && (has_no_level || ask.effort == "none"))
    json.key("chat_template_kwargs")
        .begin_object()
        .field("enable_thinking", ask.thinks)
        .end_object();
}

void write_format(JsonWriter& json, const CanonicalRequest& ask) {
  if (!ask.schema) {
    if (ask.wants_json) json.key("response_format").raw(R"({"type":"json_object"})");
    return;
  }
  json.key("response_format").begin_object().text("type", "json_schema");
  json.key("json_schema").begin_object();
  json.key("name").raw(ask.schema_name ? ask.schema_name.raw() : R"("answer")");
  put_json(json, "description", ask.schema_description);
  json.field("strict", ask.schema_strict ? ask.schema_strict.is_true() : is_strict(ask.schema));
  put_json(json, "schema", ask.schema);
  json.end_object().end_object();
}

}  // namespace

void write_extra_content(JsonWriter& json, std::string_view signature) {
  put_text(json.key("extra_content").begin_object().key("google").begin_object(),
           "thought_signature", signature);
  json.end_object().end_object();
}

std::string write_request(const CanonicalRequest& ask, const Destination& to) {
  // Each server has its own way to continue a message. Groq and OpenRouter do so unasked.
  const bool by_prefix = ask.continues && (to.provider == "mistral" || to.provider == "deepseek");
  if (ask.continues && to.hosted && !by_prefix && to.provider != "groq" &&
      to.provider != "openrouter")
    throw Untranslatable("a final assistant message, to be continued");
  if (std::ranges::any_of(ask.system, &Part::is_media))
    throw Untranslatable("an image or file in a system message");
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
      write_assistant(json, turn, to, by_prefix && &turn == &ask.turns.back());
    } else {
      write_user(json, turn, to);
    }
  }
  json.end_array();
  write_tools(json, ask);
  if (ask.continues && !to.hosted)
    json.field("continue_final_message", true).field("add_generation_prompt", false);
  if (ask.output_cap) json.field(cap_field(dialect, to.quirks), ask.output_cap);
  write_sampling(json, ask, to);
  put_stops(json, "stop", ask);
  write_effort(json, ask, to);
  write_format(json, ask);
  json.field("stream", ask.stream);
  // Other APIs' clients are always told their usage.
  if (ask.stream && to.quirks.include_usage)
    json.key("stream_options").raw(R"({"include_usage":true})");
  json.end_object();
  return out;
}

}  // namespace tokenpace::llm::openai_chat
