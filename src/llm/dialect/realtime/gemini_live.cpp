// Google's Gemini Live API.
#include <cmath>

#include "base/units.h"
#include "llm/dialect/gemini/gemini.h"
#include "llm/dialect/realtime/realtime.h"

namespace tokenpace::llm::realtime {
namespace {

void write_live_generation(Body& body, const Target& target, const Chat& chat) {
  JsonWriter& json = body.json;
  json.key("generationConfig").begin_object().key("responseModalities").raw(R"(["AUDIO"])");
  json.field("maxOutputTokens", chat.output_cap);
  body.setting("temperature", "temperature");
  body.setting("top_p", "topP");
  if (target.voice) {
    json.key("speechConfig").begin_object().key("voiceConfig").begin_object();
    json.key("prebuiltVoiceConfig").begin_object().text("voiceName", *target.voice);
    json.end_object().end_object().end_object();
  }
  if (target.reasoning) {
    json.key("thinkingConfig").begin_object();
    if (target.reasoning == "none") {
      json.field("thinkingBudget", std::int64_t{0});
    } else if (gemini::is_before_gemini_3(target.model, target.quirks)) {
      json.field("thinkingBudget", chat.reasoning_allowance);
    } else {
      json.text("thinkingLevel", gemini::thinking_level(*target.reasoning));
    }
    json.end_object();
  }
  json.end_object();
}

BodyField instruction_field(std::string_view text) {
  return {"systemInstruction", R"({"parts":[{"text":)" + json_string(text) + "}]}"};
}

std::string live_body(const Target& target, const Chat& chat) {
  Target named = target;
  // Vertex AI's models have a longer name, which is given whole.
  if (target.model && !contains(*target.model, "models/")) named.model = "models/" + *target.model;
  Body body(named, chat);
  JsonWriter& json = body.json;
  write_live_generation(body, target, chat);
  if (const std::string system = system_text(chat); !system.empty()) {
    const BodyField field = instruction_field(system);
    json.key(field.name).raw(field.json);
  }
  if (target.turn_detection == manual_detection || target.turn_silence_ms) {
    json.key("realtimeInputConfig").begin_object();
    json.key("automaticActivityDetection").begin_object();
    if (target.turn_detection == manual_detection) {
      json.field("disabled", true);
    } else {
      json.field("silenceDurationMs",
                 std::int64_t{std::llround(target.turn_silence_ms.value_or(0))});
    }
    json.end_object().end_object();
  }
  return R"({"setup":)" + body.finish() + "}";
}

std::string live_setup(const Target& target, const Chat& chat, const SessionFacts& /*session*/) {
  return live_body(target, chat);
}

// Other versions of the API, and Vertex AI, have the same method at other paths.
std::string live_path(const Target& target) {
  const Url& url = target.url;
  if (!contains(url.path, "BidiGenerateContent")) return request_path(target, true);
  return url.query.empty() ? url.path : url.path + "?" + url.query;
}

std::string live_append(std::string_view base64) {
  return std::string(R"({"realtimeInput":{"audio":{"mimeType":"audio/pcm;rate=16000","data":")")
             .append(base64) +
         "\"}}}";
}

// Content ends a turn whether or not the server detects activity.
std::vector<std::string> typed_content(std::string_view text) {
  return {R"({"clientContent":{"turns":[{"role":"user","parts":[{"text":)" + json_string(text) +
          R"(}]}],"turnComplete":true}})"};
}

void scan_live_part(JsonSpan part, SessionFacts& session, ServerEvent& event) {
  const JsonSpan blob = part["inlineData"];
  const std::string type = blob["mimeType"].text();
  if (!type.starts_with("audio/")) {
    event.has_facts = true;
    return;
  }
  session.output = format_of_mime_type(type);
  event.sound.push_back(blob["data"]);
}

void scan_live_content(JsonSpan content, SessionFacts& session, ServerEvent& event) {
  for (const auto& [name, value] : content.members()) {
    if (name.is("modelTurn") && value) {
      event.responding = true;
      for (const JsonSpan part : value["parts"].items()) scan_live_part(part, session, event);
    } else if (name.is("outputTranscription") && value) {
      event.has_facts = true;
    } else if (name.is("interrupted") && value.is_true()) {
      event.responding = event.interrupted = true;
    } else if (name.is("turnComplete") && value.is_true()) {
      event.responding = event.done = event.has_facts = true;
    } else if ((name.is("waitingForInput") && value.is_true()) ||
               (name.is("interactionStatus") && value.is("IN_PROGRESS")) ||
               (name.is("turnCompleteReason") && value.is("NEED_MORE_INPUT"))) {
      event.more_may_come = true;
    }
  }
}

void scan_live(const JsonObject& message, SessionFacts& session, ServerEvent& event) {
  event.ready = message["setupComplete"].is_object();
  // Only some accounts and models are sent these.
  const JsonSpan activity = message["voiceActivity"]["type"];
  const JsonSpan signal = message["voiceActivityDetectionSignal"]["vadSignalType"];
  event.speech_started = activity.is("ACTIVITY_START") || signal.is("VAD_SIGNAL_TYPE_SOS");
  event.speech_stopped = activity.is("ACTIVITY_END") || signal.is("VAD_SIGNAL_TYPE_EOS");
  // The model waits for a tool's result, with no end to its turn.
  if (message["toolCall"]) event.responding = event.done = true;
  event.has_facts = event.done || message["error"] || !message["usageMetadata"].members().empty();
  scan_live_content(message["serverContent"], session, event);
}

std::int64_t tokens_of_sound(Json details) {
  std::int64_t tokens = 0;
  details.for_each_item([&](Json each) {
    if (each["modality"].text() == "AUDIO") tokens += each["tokenCount"].count().value_or(0);
  });
  return tokens;
}

// Vertex AI says "candidates" for "response".
void read_live_usage(Json usage, ReplyFacts& facts) {
  if (!usage["promptTokenCount"] && !usage["totalTokenCount"]) return;
  const bool candidates = usage.has("candidatesTokenCount");
  const Json input = usage["promptTokensDetails"];
  const Json output = usage[candidates ? "candidatesTokensDetails" : "responseTokensDetails"];
  const std::int64_t answer =
      usage[candidates ? "candidatesTokenCount" : "responseTokenCount"].count().value_or(0);
  facts.input_tokens = usage["promptTokenCount"].count();
  facts.cached_tokens = usage["cachedContentTokenCount"].count();
  facts.reasoning_tokens = usage["thoughtsTokenCount"].count();
  facts.output_tokens = answer + facts.reasoning_tokens.value_or(0);
  facts.billing.extra_input_tokens = usage["toolUsePromptTokenCount"].count().value_or(0);
  facts.billing.input_audio_tokens = tokens_of_sound(input);
  facts.billing.output_audio_tokens = tokens_of_sound(output);
  facts.billing.other_rates = !input || (!output && answer > 0);
}

void read_live(Json event, ReplyFacts& facts, Delta& delta) {
  const Json content = event["serverContent"];
  content["modelTurn"]["parts"].for_each_item([&](Json part) {
    (part["thought"].is_true() ? delta.reasoning : delta.text) += part["text"].text();
  });
  delta.text += content["outputTranscription"]["text"].text();
  if (const Json calls = event["toolCall"]["functionCalls"]) {
    delta.tool_call += calls.dump();
    facts.end_marker = true;
    facts.finish_reason = "tool_calls";
  }
  if (content["turnComplete"].is_true()) {
    const std::string reason(content["turnCompleteReason"].text());
    const bool usual =
        is_one_of(reason, {"", "TURN_COMPLETE_REASON_UNSPECIFIED", "NEED_MORE_INPUT"});
    facts.end_marker = true;
    facts.finish_reason = usual ? "completed" : reason;
    facts.prompt_blocked = !usual;
    if (!usual) facts.error = "the response ended with " + reason;
  }
  if (event["error"]) facts.error = error_message(event);
  read_live_usage(event["usageMetadata"], facts);
}

constexpr std::array<std::string_view, 1> activity_start{
    R"({"realtimeInput":{"activityStart":{}}})"};
constexpr std::array<std::string_view, 1> activity_end{R"({"realtimeInput":{"activityEnd":{}}})"};

}  // namespace

SoundFormat format_of_mime_type(std::string_view type, SoundFormat usual) {
  if (!type.starts_with("audio/pcm") || type.starts_with("audio/pcmu") ||
      type.starts_with("audio/pcma"))
    return {.rate = 0};
  constexpr std::string_view label = "rate=";
  const std::size_t at = type.find(label);
  if (at == std::string_view::npos) return usual;
  const std::string_view rest = type.substr(at + label.size());
  const int rate = parse_as<int>(rest.substr(0, rest.find(';'))).value_or(0);
  return {is_sample_rate(rate) ? rate : 0};
}

constexpr Dialect gemini_live{
    .api = Api::gemini_live,
    .base = "/ws",
    .base_rule = BaseRule::replace_version,
    .endpoint = "/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent",
    .key_header = "x-goog-api-key",
    .has_tools = false,
    .has_stop = false,
    .needs_model = true,
    .operation = "generate_content",
    .body = live_body,
    .read = read_live};

constexpr Protocol gemini_protocol{.input = {.rate = 16'000},
                                   .usage_may_follow = true,
                                   .path = live_path,
                                   .setup = live_setup,
                                   .system = instruction_field,
                                   .append = live_append,
                                   .say = typed_content,
                                   .turn_opening = activity_start,
                                   .turn_closing = activity_end,
                                   .scan = scan_live};

}  // namespace tokenpace::llm::realtime
