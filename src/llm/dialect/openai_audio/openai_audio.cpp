#include "llm/dialect/openai_audio/openai_audio.h"

#include <fmt/format.h>

#include "audio/file.h"
#include "base/base64.h"
#include "base/url.h"
#include "llm/dialect/parts.h"

namespace tokenpace::llm::openai_audio {
namespace {

constexpr std::string_view form_type =
    "multipart/form-data; boundary=tokenpace-5f0c9e27b1d84a36c7e2";
constexpr std::string_view boundary = form_type.substr(form_type.find('=') + 1);

void add_form_field(std::string& form, std::string_view name, std::string_view value) {
  form += fmt::format("--{}\r\nContent-Disposition: form-data; name=\"{}\"\r\n\r\n{}\r\n", boundary,
                      percent_encoded(name, "[]"), value);
}

// As OpenAI's SDKs spell lists and objects in a form.
void add_json_field(std::string& form, const std::string& name, JsonSpan value) {
  if (value.is_array()) {
    for (const JsonSpan item : value.items())
      add_json_field(form, name.ends_with("[]") ? name : name + "[]", item);
  } else if (value.is_object()) {
    for (const JsonMember& member : value.members())
      add_json_field(form, fmt::format("{}[{}]", name, member.name.text()), member.value);
  } else if (value) {
    add_form_field(form, name, value.is_string() ? value.text() : std::string(value.raw()));
  }
}

std::string transcription_body(const Target& target, const Chat& chat) {
  std::string form;
  if (target.model) add_form_field(form, "model", *target.model);
  if (chat.stream && target.quirks.streams_transcript) add_form_field(form, "stream", "true");
  for (const auto& [name, json] : target.extra_body) add_json_field(form, name, JsonSpan(json));
  form += fmt::format(
      "--{}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"speech.wav\"\r\n"
      "Content-Type: audio/wav\r\n\r\n",
      boundary);
  if (chat.speech) form += audio::wav_file(*chat.speech);
  return form += fmt::format("\r\n--{}--\r\n", boundary);
}

// WAV says its own rate. Raw samples do not, and servers differ in theirs.
std::string speech_body(const Target& target, const Chat& chat) {
  Body body(target, chat);
  body.json.text("input", last_text(chat));
  if (target.voice || !target.quirks.own_voice)
    body.json.text("voice", target.voice.value_or("alloy"));
  body.json.text("response_format", target.sample_rate ? "pcm" : "wav");
  return body.finish();
}

void read_audio_usage(Json reply, ReplyFacts& facts) {
  const Json usage = reply["usage"];
  update(facts.input_tokens, usage["prompt_tokens"].count());  // vLLM
  update(facts.output_tokens, usage["completion_tokens"].count());
  update(facts.input_tokens, usage["input_tokens"].count());
  update(facts.output_tokens, usage["output_tokens"].count());
  read_cost(usage, facts);
  if (reply["error"] || reply["type"].text() == "error") facts.error = error_message(reply);
}

void read_transcript_facts(Json reply, ReplyFacts& facts) {
  read_audio_usage(reply, facts);
  keep_first(facts.model, reply["model"]);
  const Json usage = reply["usage"];
  if (usage) {
    facts.billing.input_audio_tokens =
        usage["input_token_details"]["audio_tokens"].count().value_or(
            facts.input_tokens.value_or(0));
  }
  for (const Json seconds : {reply["duration"], usage["seconds"]}) {
    if (const auto amount = seconds.amount()) facts.input_audio_ms = *amount * 1e3;
  }
}

void read_transcript_event(Json event, ReplyFacts& facts, Delta& delta) {
  read_transcript_facts(event, facts);
  const std::string_view type = event["type"].text();
  if (type == "transcript.text.delta") delta.text = event["delta"].text();
  if (type == "transcript.text.done") {
    facts.transcript = event["text"].text();
    facts.end_marker = true;
  }
  // vLLM streams a transcript as it does a chat.
  const Json choice = event["choices"].first();
  delta.text += choice["delta"]["content"].text();
  keep_first(facts.finish_reason, choice["finish_reason"]);
}

ReplyProblem read_transcript(std::string_view body, const Asked& asked, ReplyFacts& facts,
                             ReplyContent& /*content*/) {
  thread_local JsonParser parser;
  body = trim(body);
  const Json reply = parser.parse(body);
  read_transcript_facts(reply, facts);
  // Where text or subtitles were asked for, that is all the reply holds.
  const bool may_be_plain =
      asked.target == nullptr ||
      std::ranges::count(asked.target->extra_body, "response_format", &BodyField::name) > 0;
  const bool is_plain = may_be_plain && !body.starts_with('{') && !reply.is_array() &&
                        !begins_ignoring_case(body, "<!doctype") && !body.starts_with("<html");
  if (!is_plain && !reply["text"].is_string()) return "the reply holds no transcript";
  facts.transcript = is_plain ? printable(body) : std::string(reply["text"].text());
  return std::nullopt;
}

void read_speech_event(Json event, ReplyFacts& facts, Delta& delta) {
  read_audio_usage(event, facts);
  facts.billing.output_audio_tokens = facts.output_tokens.value_or(0);
  const std::string_view type = event["type"].text();
  if (type == "speech.audio.done") facts.end_marker = true;
  if (type != "speech.audio.delta") return;
  std::optional<std::string> bytes = from_base64(event["audio"].text());
  if (bytes) delta.audio = std::move(*bytes);
  if (!bytes) facts.error = "the server sent audio that is not base64";
}

// Bare audio never comes here, so this is a page or an error in its place.
ReplyProblem read_no_speech(std::string_view body, const Asked& /*asked*/, ReplyFacts& facts,
                            ReplyContent& /*content*/) {
  JsonParser parser;
  read_audio_usage(parser.parse(body), facts);
  return "the reply holds no audio";
}

}  // namespace

constexpr Dialect transcriptions{.api = Api::openai_transcriptions,
                                 .endpoint = "/audio/transcriptions",
                                 .content_type = form_type,
                                 .has_messages = false,
                                 .has_tools = false,
                                 .has_effort = false,
                                 .has_stop = false,
                                 .operation = "transcription",
                                 .body = transcription_body,
                                 .read = read_transcript_event,
                                 .read_whole = read_transcript};

constexpr Dialect speech{.api = Api::openai_speech,
                         .endpoint = "/audio/speech",
                         .has_messages = false,
                         .has_tools = false,
                         .has_effort = false,
                         .has_stop = false,
                         .operation = "speech",
                         .body = speech_body,
                         .read = read_speech_event,
                         .read_whole = read_no_speech};

}  // namespace tokenpace::llm::openai_audio
