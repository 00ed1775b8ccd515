// OpenAI's Realtime API, and the beta's names and shapes that other servers still use.
#include <cmath>

#include "base/url.h"
#include "llm/dialect/parts.h"
#include "llm/dialect/realtime/realtime.h"

namespace tokenpace::llm::realtime {
namespace {

void write_turn_detection(JsonWriter& json, const Target& target) {
  json.key("turn_detection");
  if (target.turn_detection == manual_detection) {
    json.raw("null");
    return;
  }
  const bool semantic = target.turn_detection == semantic_detection;
  json.begin_object().text("type", semantic ? "semantic_vad" : "server_vad");
  if (target.turn_silence_ms && !semantic)
    json.field("silence_duration_ms", std::int64_t{std::llround(*target.turn_silence_ms)});
  json.end_object();
}

void write_older_audio(JsonWriter& json, const Target& target) {
  json.key("modalities").raw(R"(["audio","text"])");
  json.text("input_audio_format", "pcm16").text("output_audio_format", "pcm16");
  if (target.voice) json.text("voice", *target.voice);
  write_turn_detection(json, target);
}

// Each format is left as it is by default, 24 kHz PCM, so that an extra body can give another
// whole.
void write_nested_audio(JsonWriter& json, const Target& target) {
  json.text("type", "realtime").key("output_modalities").raw(R"(["audio"])");
  json.key("audio").begin_object().key("input").begin_object();
  write_turn_detection(json, target);
  json.end_object();
  if (target.voice) json.key("output").begin_object().text("voice", *target.voice).end_object();
  json.end_object();
  if (target.reasoning)
    json.key("reasoning").begin_object().text("effort", *target.reasoning).end_object();
}

BodyField instructions_field(std::string_view text) { return {"instructions", json_string(text)}; }

std::string session_update(const Target& target, const Chat& chat, const SessionFacts& session) {
  constexpr std::int64_t largest_cap = 4'096;
  // The URL names the model, which an update may not change.
  const Target unnamed{.api = target.api, .extra_body = target.extra_body};
  Body body(unnamed, chat);
  JsonWriter& json = body.json;
  (session.older_shape ? write_older_audio : write_nested_audio)(json, target);
  if (const std::string system = system_text(chat); !system.empty()) {
    const BodyField field = instructions_field(system);
    json.key(field.name).raw(field.json);
  }
  json.field(session.older_shape ? "max_response_output_tokens" : "max_output_tokens",
             std::min(chat.output_cap, largest_cap));
  return R"({"type":"session.update","session":)" + body.finish() + "}";
}

std::string realtime_body(const Target& target, const Chat& chat) {
  return session_update(target, chat, {});
}

// Azure's dated API names a deployment in place of a model.
std::string realtime_path(const Target& target) {
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(target.url.parameters,
                               [&](const auto& parameter) { return parameter.first == name; });
  };
  std::string path = request_path(target, true);
  if (!target.model || has("model") || has("deployment")) return path;
  const bool dated = has("api-version") && !contains(path, "/v1/realtime");
  path.append(contains(path, "?") ? "&" : "?").append(dated ? "deployment=" : "model=");
  return path + percent_encoded(*target.model, "/");
}

std::string buffer_append(std::string_view base64) {
  return std::string(R"({"type":"input_audio_buffer.append","audio":")").append(base64) + "\"}";
}

void read_format(JsonSpan format, SoundFormat& known) {
  if (!format) return;
  const std::string name = (format.is_object() ? format["type"] : format).text();
  if (is_one_of(name, {"audio/pcmu", "g711_ulaw"})) {
    known = {audio::g711_rate, audio::Law::mu};
  } else if (is_one_of(name, {"audio/pcma", "g711_alaw"})) {
    known = {audio::g711_rate, audio::Law::a};
  } else {
    const std::int64_t rate = format["rate"].count().value_or(SoundFormat{}.rate);
    const bool readable = is_one_of(name, {"", "audio/pcm", "pcm16"}) && is_sample_rate(rate);
    known = {readable ? static_cast<int>(rate) : 0};
  }
}

void read_session(JsonSpan settings, SessionFacts& session) {
  const JsonSpan nested = settings["audio"];
  session.older_shape =
      !nested && !settings["type"] && (settings["modalities"] || settings["input_audio_format"]);
  read_format(nested ? nested["input"]["format"] : settings["input_audio_format"], session.input);
  read_format(nested ? nested["output"]["format"] : settings["output_audio_format"],
              session.output);
  const JsonSpan detection = (nested ? nested["input"] : settings)["turn_detection"];
  session.silence_ms = detection["silence_duration_ms"].count();
}

void scan_response(std::string_view type, const JsonObject& message, SessionFacts& session,
                   ServerEvent& event) {
  if (type == "response.created" || type == "response.done") {
    const JsonSpan response = message["response"];
    event.responding = event.has_facts = true;
    event.response_id = response["id"].escaped();
    event.done = type == "response.done";
    event.interrupted = event.done && response["status_details"]["reason"].is("turn_detected");
    if (event.done) return;
    read_format(response["audio"]["output"]["format"], session.output);
    read_format(response["output_audio_format"], session.output);
  } else if (type.ends_with(".delta")) {
    event.responding = true;
    event.response_id = message["response_id"].escaped();
    event.has_facts = type != "response.output_audio.delta" && type != "response.audio.delta";
    if (!event.has_facts) event.sound.push_back(message["delta"]);
  }
}

void scan_realtime(const JsonObject& message, SessionFacts& session, ServerEvent& event) {
  const std::string_view type = message["type"].escaped();
  if (type.starts_with("response.")) {
    scan_response(type, message, session, event);
  } else if (type == "input_audio_buffer.speech_started") {
    event.speech_started = true;
    event.audio_ms = message["audio_start_ms"].count();
  } else if (type == "input_audio_buffer.speech_stopped") {
    event.speech_stopped = true;
    event.audio_ms = message["audio_end_ms"].count();
  } else if (type == "session.created" || type == "session.updated") {
    (type == "session.created" ? event.greeting : event.ready) = event.has_facts = true;
    read_session(message["session"], session);
  } else {
    event.has_facts = type == "error" || (type.empty() && message["error"]);
  }
}

void read_realtime_usage(Json usage, ReplyFacts& facts) {
  if (!usage) return;
  const Json input = usage["input_token_details"];
  const Json output = usage["output_token_details"];
  facts.input_tokens = usage["input_tokens"].count();
  facts.output_tokens = usage["output_tokens"].count();
  facts.cached_tokens = input["cached_tokens"].count();
  facts.reasoning_tokens = output["reasoning_tokens"].count();
  facts.billing.input_audio_tokens = input["audio_tokens"].count().value_or(0);
  facts.billing.output_audio_tokens = output["audio_tokens"].count().value_or(0);
  // Sound costs several times what text does, so a count that is not split has no price.
  facts.billing.other_rates = !input || !output;
  read_cost(usage, facts);
}

void read_response_end(Json response, ReplyFacts& facts) {
  const std::string_view status = response["status"].text();
  const Json details = response["status_details"];
  const std::string reason(details["reason"].text());
  const bool capped = status == "incomplete" && reason == "max_output_tokens";
  facts.end_marker = true;
  facts.finish_reason = capped || reason == "content_filter" ? reason : std::string(status);
  facts.prompt_blocked = reason == "content_filter";
  read_realtime_usage(response["usage"], facts);
  if (capped || status.empty() || status == "completed") return;
  facts.error = details["error"] ? error_message(details)
                                 : "the response ended as " + std::string(status) +
                                       (reason.empty() ? "" : ": " + reason);
}

void read_realtime(Json event, ReplyFacts& facts, Delta& delta) {
  const std::string_view type = event["type"].text();
  keep_first(facts.model, event["session"]["model"]);
  keep_first(facts.id, event["response"]["id"]);
  if (type == "response.done") {
    read_response_end(event["response"], facts);
  } else if (type == "error" || event["error"]) {
    facts.error = error_message(event);
  } else if (type.ends_with("arguments.delta")) {
    delta.tool_call += event["delta"].text();
  } else if (type.ends_with("text.delta") || type.ends_with("transcript.delta")) {
    delta.text += event["delta"].text();
  }
}

constexpr std::array<std::string_view, 2> commit_and_create{
    R"({"type":"input_audio_buffer.commit"})", R"({"type":"response.create"})"};

std::vector<std::string> typed_item(std::string_view text) {
  return {R"({"type":"conversation.item.create","item":{"type":"message","role":"user",)"
          R"("content":[{"type":"input_text","text":)" +
              json_string(text) + "}]}}",
          std::string(commit_and_create[1])};
}

}  // namespace

constexpr Dialect openai{.api = Api::openai_realtime,
                         .endpoint = "/realtime",
                         .has_tools = false,
                         .has_stop = false,
                         .body = realtime_body,
                         .read = read_realtime};

constexpr Protocol openai_protocol{.greets = true,
                                   .detects_by_meaning = true,
                                   .path = realtime_path,
                                   .setup = session_update,
                                   .system = instructions_field,
                                   .append = buffer_append,
                                   .say = typed_item,
                                   .turn_closing = commit_and_create,
                                   .scan = scan_realtime};

}  // namespace tokenpace::llm::realtime
