// A session of OpenAI's Realtime API: its settings, its input buffer and its turns.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/text.h"
#include "sim/dialogue.h"
#include "sim/socket_session.h"
#include "sim/vad.h"
#include "sim/wire.h"
#include "sim/words.h"

namespace tokenpace::sim {
namespace {

// In the order of Coding.
constexpr std::array<std::string_view, 3> format_names{"audio/pcm", "audio/pcmu", "audio/pcma"};
constexpr std::array<std::string_view, 3> beta_format_names{"pcm16", "g711_ulaw", "g711_alaw"};

struct TurnDetection {
  std::string type = "server_vad";  // empty where the client commits
  std::string eagerness = "auto";
  std::int64_t silence_ms = 500, padding_ms = 300;
  bool creates_response = true, interrupts = true;

  // The simulated model takes every utterance for a finished one, sooner if it is eager.
  [[nodiscard]] Duration wait() const {
    if (type != "semantic_vad") return 1ms * silence_ms;
    if (eagerness == "low") return 400ms;
    return eagerness == "high" ? 100ms : 200ms;
  }
};

struct SessionSettings {
  AnswerSettings answer;
  Coding input = Coding::pcm;
  TurnDetection detection;
  bool transcribes = false;
};

// Each of these is false for a value that the API does not take.

bool read_coding(Json format, bool beta, Coding& coding) {
  if (!format) return true;
  const auto& names = beta ? beta_format_names : format_names;
  const auto* found = std::ranges::find(names, (beta ? format : format["type"]).text());
  if (found == names.end()) return false;
  coding = static_cast<Coding>(found - names.begin());
  return coding != Coding::pcm || format["rate"].count().value_or(speech_rate) == speech_rate;
}

bool read_detection(Json parent, TurnDetection& detection) {
  constexpr std::int64_t longest_ms = 60'000;
  if (!parent.has("turn_detection")) return true;
  const Json given = parent["turn_detection"];
  const auto is_on = [&](std::string_view name) { return !given[name] || given[name].is_true(); };
  detection = {.type = std::string(given["type"].text()),
               .creates_response = is_on("create_response"),
               .interrupts = is_on("interrupt_response")};
  if (given["eagerness"]) detection.eagerness = given["eagerness"].text();
  detection.silence_ms = given["silence_duration_ms"].count().value_or(detection.silence_ms);
  detection.padding_ms = given["prefix_padding_ms"].count().value_or(detection.padding_ms);
  return !given || (is_one_of(detection.type, {"server_vad", "semantic_vad"}) &&
                    std::max(detection.silence_ms, detection.padding_ms) <= longest_ms);
}

// What both a session and one response may set.
bool read_answer_settings(Json given, bool beta, AnswerSettings& answer) {
  if (given["instructions"]) answer.instructions = given["instructions"].text();
  if (const Json modalities = given[beta ? "modalities" : "output_modalities"])
    answer.spoken = contains(modalities.dump(), "audio");
  for (const char* name : {"max_output_tokens", "max_response_output_tokens"}) {
    if (given[name]) answer.cap = given[name].count().value_or(AnswerSettings::largest_cap);
  }
  return answer.cap >= 1 && answer.cap <= AnswerSettings::largest_cap &&
         read_coding(beta ? given["output_audio_format"] : given["audio"]["output"]["format"], beta,
                     answer.coding);
}

bool read_session_settings(Json given, bool beta, SessionSettings& session) {
  const Json input = beta ? given : given["audio"]["input"];
  if (const char* name = beta ? "input_audio_transcription" : "transcription"; input.has(name))
    session.transcribes = input[name].is_object();
  return read_answer_settings(given, beta, session.answer) &&
         read_coding(input[beta ? "input_audio_format" : "format"], beta, session.input) &&
         read_detection(input, session.detection);
}

std::string detection_json(const TurnDetection& detection) {
  if (detection.type.empty()) return "null";
  const std::string own = detection.type == "semantic_vad"
                              ? R"("eagerness":)" + json_string(detection.eagerness)
                              : fmt::format(R"("prefix_padding_ms":{},"silence_duration_ms":{})",
                                            detection.padding_ms, detection.silence_ms);
  return fmt::format(R"({{"type":"{}",{},"create_response":{},"interrupt_response":{}}})",
                     detection.type, own, detection.creates_response, detection.interrupts);
}

std::string session_members(const SessionSettings& session, bool beta) {
  const auto format = [&](Coding coding) {
    const auto index = static_cast<std::size_t>(coding);
    if (beta) return json_string(beta_format_names.at(index));
    return fmt::format(R"({{"type":"{}"{}}})", format_names.at(index),
                       coding == Coding::pcm ? R"(,"rate":24000)" : "");
  };
  const AnswerSettings& answer = session.answer;
  if (beta) {
    return fmt::format(R"("modalities":["text"{}],"max_response_output_tokens":{},)"
                       R"("input_audio_format":{},"turn_detection":{},"output_audio_format":{})",
                       answer.spoken ? R"(,"audio")" : "", answer.cap, format(session.input),
                       detection_json(session.detection), format(answer.coding));
  }
  return fmt::format(
      R"("type":"realtime","output_modalities":["{}"],"max_output_tokens":{},)"
      R"("audio":{{"input":{{"format":{},"turn_detection":{}}},"output":{{"format":{}}}}})",
      answer.spoken ? "audio" : "text", answer.cap, format(session.input),
      detection_json(session.detection), format(answer.coding));
}

class RealtimeSession final : public SocketSession {
 public:
  explicit RealtimeSession(const Upgrade& upgrade) : SocketSession(upgrade, false) {}

 private:
  void tell(std::string_view type, std::string_view members = {}) {
    say(fmt::format(R"({{"type":"{}","event_id":"{}-{}"{}{}}})", type, id_, ++events_,
                    members.empty() ? "" : ",", members));
  }

  void refuse(const Refusal& refusal) {
    tell("error", fmt::format(R"("error":{{"type":"{}","code":"{}","message":{}}})",
                              refusal.status < 500 ? "invalid_request_error" : "server_error",
                              refusal.code, json_string(refusal.message)));
  }

  void tell_session(std::string_view type) {
    tell(type,
         fmt::format(R"("session":{{"id":"{}","object":"realtime.session","model":{},)"
                     R"("instructions":{},{}}})",
                     id_, json_string(settings_.model), json_string(session_.answer.instructions),
                     session_members(session_, beta_)));
  }

  [[nodiscard]] std::string item_id() const { return fmt::format("item-{}-{}", id_, items_); }

  void tell_item(const std::string& item) {
    tell(beta_ ? "conversation.item.created" : "conversation.item.added", R"("item":)" + item);
    if (!beta_) tell("conversation.item.done", R"("item":)" + item);
    ++items_;
  }

  void opened() override { tell_session("session.created"); }

  void receive(std::string_view message) override {
    const Json event = parse_request(message);
    const std::string_view type = event["type"].text();
    if (type == "input_audio_buffer.append") {
      append(event["audio"].text());
    } else if (type == "input_audio_buffer.commit") {
      commit_by_hand();
    } else if (type == "input_audio_buffer.clear") {
      empty_buffer();
      tell("input_audio_buffer.cleared");
    } else if (type == "session.update") {
      update(event["session"]);
    } else if (type == "conversation.item.create") {
      create_item(event["item"]);
    } else if (type == "conversation.item.truncate") {
      tell("conversation.item.truncated",
           fmt::format(R"("item_id":{},"content_index":0,"audio_end_ms":{})",
                       json_string(event["item_id"].text()),
                       event["audio_end_ms"].count().value_or(0)));
    } else if (type == "response.create") {
      respond(event["response"]);
    } else if (type == "response.cancel") {
      if (!is_replying()) refuse({400, "response_cancel_not_active", "No response is under way."});
      interrupt_reply("client_cancelled");
    } else {
      refuse(invalid("The message must be a JSON object whose 'type' the simulator knows."));
    }
  }

  void update(Json given) {
    SessionSettings changed = session_;
    if (beta_ ? given.has("type") : given["type"].text() != "realtime") {
      refuse(invalid(beta_ ? "Unknown parameter: 'session.type'."
                           : "'session.type' must be 'realtime'."));
    } else if (!read_session_settings(given, beta_, changed)) {
      refuse(invalid("The session has an unknown audio format, turn detection or output cap."));
    } else {
      session_ = std::move(changed);
      vad_.set_silence(session_.detection.wait());
      tell_session("session.updated");
    }
  }

  void append(std::string_view base64) {
    const auto samples = decode_sound(base64, session_.input);
    if (!samples) {
      refuse(invalid("'audio' must be whole samples, in base64."));
      return;
    }
    vad_.add(*samples, rate_of(session_.input), arrival_, [this](Vad::Change change) {
      if (session_.detection.type.empty()) return;
      change == Vad::Change::started ? speech_started() : speech_stopped();
    });
  }

  void speech_started() {
    buffer_start_ =
        std::max(buffer_start_, vad_.speech_start() - (1ms * session_.detection.padding_ms));
    tell("input_audio_buffer.speech_started",
         fmt::format(R"("audio_start_ms":{},"item_id":"{}")", buffer_start_ / 1ms, item_id()));
    if (session_.detection.interrupts) interrupt_reply("turn_detected");
  }

  void speech_stopped() {
    const Duration end = vad_.speech_end() + vad_.silence();
    tell("input_audio_buffer.speech_stopped",
         fmt::format(R"("audio_end_ms":{},"item_id":"{}")", end / 1ms, item_id()));
    commit(end);
    if (session_.detection.creates_response) respond({});
  }

  void commit_by_hand() {
    if (vad_.heard() - buffer_start_ < 100ms) {
      refuse({400, "input_audio_buffer_commit_empty", "The buffer has under 100 ms of audio."});
    } else {
      commit(vad_.heard());
    }
  }

  void commit(Duration end) {
    const Duration length = std::max(end - buffer_start_, Duration{});
    dialogue_.add_sound(length, vad_.speech_end_arrival());
    empty_buffer();
    const std::string id = item_id();
    tell("input_audio_buffer.committed", fmt::format(R"("item_id":"{}")", id));
    tell_item(fmt::format(R"({{"id":"{}","type":"message","role":"user","status":"completed",)"
                          R"("content":[{{"type":"input_audio"}}]}})",
                          id));
    if (!session_.transcribes) return;
    tell("conversation.item.input_audio_transcription.completed",
         fmt::format(R"("item_id":"{}","content_index":0,"transcript":"{}",)"
                     R"("usage":{{"type":"duration","seconds":{}}})",
                     id, made_up_text(transcript_tokens(length / 1ms), settings_.sentence_tokens),
                     to_ms(length) / 1'000));
  }

  void empty_buffer() {
    buffer_start_ = vad_.heard();
    vad_.forget_speech();
  }

  void create_item(Json item) {
    if (!item["type"]) {
      refuse(invalid("'item' must be an object with 'type'."));
      return;
    }
    std::string text(item["output"].text());
    item["content"].for_each_item([&](Json part) { text += part["text"].text(); });
    dialogue_.add_text(item["role"].text(), text);
    std::string echo = item.dump();
    if (!item.has("id")) echo.insert(1, fmt::format(R"("id":"{}",)", item_id()));
    tell_item(echo);
  }

  void respond(Json given) {
    if (is_replying()) {
      refuse({400, "conversation_already_has_active_response", "A response is under way."});
      return;
    }
    AnswerSettings wanted = session_.answer;
    Job job{.format = &realtime_wire, .id = backend_.new_id(), .faults = backend_.draw_faults()};
    std::optional<Refusal> refused;
    if (!read_answer_settings(given, beta_, wanted))
      refused = invalid("The response has an unknown audio format or output cap.");
    if (!refused) refused = dialogue_.answer(wanted, job);
    if (!refused) refused = start_reply(std::move(job), arrival_.at);
    if (refused) refuse(*refused);
  }

  void reply_ended(const std::string& /*lane*/, const Job& job) override {
    dialogue_.add_answer(job);
  }

  bool beta_ = settings_.beta_events;
  SessionSettings session_;
  Dialogue dialogue_{settings_, id_};
  Vad vad_;
  Duration buffer_start_{};
  std::int64_t events_ = 0, items_ = 0;
};

}  // namespace

std::unique_ptr<net::Session> open_realtime(const SocketSession::Upgrade& upgrade) {
  return std::make_unique<RealtimeSession>(upgrade);
}

}  // namespace tokenpace::sim
