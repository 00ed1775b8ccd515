// Google's Gemini Live API. It sends JSON in binary frames, and reports an error by closing.
#include <fmt/format.h>

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "sim/dialogue.h"
#include "sim/socket_session.h"
#include "sim/vad.h"
#include "sim/wire.h"
#include "sim/words.h"

namespace tokenpace::sim {
namespace {

// Google takes each name in snake_case too, and its SDK sends some that way.
Json in_either_case(Json object, std::string_view name) {
  if (const Json found = object[name]; found || !object) return found;
  std::string snake;
  for (const char letter : name) {
    const bool capital = letter >= 'A' && letter <= 'Z';
    if (capital) snake += '_';
    snake += capital ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return object[snake];
}

std::string text_of_parts(Json content) {
  std::string text;
  content["parts"].for_each_item([&](Json part) { text += part["text"].text(); });
  return text;
}

class LiveWire final : public Wire {
 public:
  using Wire::Wire;

 private:
  [[nodiscard]] std::string usage() const {
    if (!job_.include_usage) return {};
    const std::int64_t input = job_.prompt.tokens();
    const std::int64_t heard = audio_tokens(job_.heard_ms);
    const std::int64_t output = job_.speech ? audio_tokens(job_.speech->ms_in(sent_)) : sent_;
    return fmt::format(
        R"(,"usageMetadata":{{"promptTokenCount":{0},"responseTokenCount":{1},)"
        R"("totalTokenCount":{2},"promptTokensDetails":[{{"modality":"TEXT","tokenCount":{3}}},)"
        R"({{"modality":"AUDIO","tokenCount":{4}}}],)"
        R"("responseTokensDetails":[{{"modality":"{5}","tokenCount":{1}}}]}})",
        input, output, input + output, input - heard, heard, job_.speech ? "AUDIO" : "TEXT");
  }

  void tokens(std::string& out, std::int64_t first, std::int64_t count) override {
    sent_ = first + count;
    if (first == 0 && job_.speech && job_.with_transcript) {
      event(out, fmt::format(R"({{"serverContent":{{"outputTranscription":{{"text":"{}"}}}}}})",
                             made_up_text(job_.output_tokens, settings_.sentence_tokens)));
    }
    out += R"({"serverContent":{"modelTurn":{"role":"model","parts":[{)";
    if (job_.speech) {
      out += R"("inlineData":{"mimeType":"audio/pcm;rate=24000","data":")";
      job_.speech->append_base64(out, first, count);
      out += R"("})";
    } else {
      out.append(R"("text":")").append(text(first, count)).append("\"");
    }
    out += "}]}}}\n";
  }

  void end_turn(std::string& out, std::string_view how) const {
    event(out, fmt::format(R"({{"serverContent":{{"{}":true}}}})", how));
    event(out, fmt::format(R"({{"serverContent":{{"turnComplete":true}}{}}})", usage()));
  }

  void error(std::string& /*out*/) override {}
  void interrupted(std::string& out, std::string_view /*reason*/) override {
    end_turn(out, "interrupted");
  }
  void ending(std::string& out) override { end_turn(out, "generationComplete"); }
  std::string whole_reply() override { return {}; }  // it always streams

  std::int64_t sent_ = 0;
};

constexpr WireFormat live_wire{
    .api = Api::gemini_live, .make = make_wire<LiveWire>, .event_end = "\n", .json_lines = true};

class LiveSession final : public SocketSession {
 public:
  explicit LiveSession(const Upgrade& upgrade) : SocketSession(upgrade, true) {}

 private:
  void refuse(const Refusal& refusal) {
    int code = net::close_code::internal_error;
    if (refusal.status == 400) code = net::close_code::invalid_data;
    if (refusal.status == 404) code = net::close_code::policy_violation;
    close(code, refusal.message);
  }

  void receive(std::string_view message) override {
    const Json event = parse_request(message);
    if (is_set_up_ == event.has("setup")) {
      refuse(invalid("The first message, and no other, must be 'setup'."));
    } else if (!is_set_up_) {
      set_up(event["setup"]);
    } else if (const Json input = in_either_case(event, "realtimeInput")) {
      take_input(input);
    } else if (const Json content = in_either_case(event, "clientContent")) {
      content["turns"].for_each_item(
          [&](Json turn) { dialogue_.add_text(turn["role"].text(), text_of_parts(turn)); });
      if (in_either_case(content, "turnComplete").is_true()) respond();
    } else {
      refuse(invalid("The message must have 'realtimeInput' or 'clientContent'."));
    }
  }

  void set_up(Json setup) {
    constexpr std::string_view prefix = "models/";
    constexpr std::int64_t longest_silence_ms = 60'000;
    std::string_view model = setup["model"].text();
    if (model.starts_with(prefix)) model.remove_prefix(prefix.size());
    if (const auto refused = refuse_model(model, settings_)) {
      refuse(*refused);
      return;
    }
    const Json generation = in_either_case(setup, "generationConfig");
    const Json detection =
        in_either_case(in_either_case(setup, "realtimeInputConfig"), "automaticActivityDetection");
    wanted_.instructions = text_of_parts(in_either_case(setup, "systemInstruction"));
    wanted_.spoken = in_either_case(generation, "responseModalities").first().text() != "TEXT";
    wanted_.cap = std::min(
        in_either_case(generation, "maxOutputTokens").count().value_or(wanted_.cap), wanted_.cap);
    with_transcript_ = in_either_case(setup, "outputAudioTranscription").is_object();
    detects_ = !detection["disabled"].is_true();
    if (const auto silence = in_either_case(detection, "silenceDurationMs").count())
      vad_.set_silence(1ms * std::min(*silence, longest_silence_ms));
    is_set_up_ = true;
    say(fmt::format(R"({{"setupComplete":{{"sessionId":"{}"}}}})", id_));
  }

  void take_input(Json input) {
    if (const Json blob = input["audio"]) {
      hear(blob);
      return;
    }
    const bool starts = in_either_case(input, "activityStart").is_object();
    const bool ends = in_either_case(input, "activityEnd").is_object();
    if (detects_ && (starts || ends)) {
      refuse(invalid("Activity is signalled only where automatic detection is disabled."));
    } else if (starts) {
      begin_turn(vad_.heard());
    } else if (ends || (in_either_case(input, "audioStreamEnd").is_true() && turn_start_)) {
      end_turn();
    } else if (input["text"]) {
      dialogue_.add_text("user", input["text"].text());
      if (!turn_start_) respond();
    }
  }

  void hear(Json blob) {
    constexpr std::string_view with_rate = "audio/pcm;rate=";
    const std::string_view type = in_either_case(blob, "mimeType").text();
    int rate = type == "audio/pcm" ? 16'000 : 0;
    if (type.starts_with(with_rate))
      rate = parse_as<int>(type.substr(with_rate.size())).value_or(0);
    const auto samples = decode_sound(blob["data"].text(), Coding::pcm);
    if (!samples || rate < 8'000 || rate > 192'000) {
      refuse(invalid("'audio' must be whole samples of audio/pcm, in base64."));
      return;
    }
    vad_.add(*samples, rate, arrival_, [this](Vad::Change change) {
      if (detects_) change == Vad::Change::started ? begin_turn(vad_.speech_start()) : end_turn();
    });
  }

  void begin_turn(Duration place) {
    turn_start_ = place;
    interrupt_reply({});
  }

  void end_turn() {
    const Duration length = vad_.heard() - std::exchange(turn_start_, {}).value_or(vad_.heard());
    if (length > 0s) dialogue_.add_sound(length, vad_.speech_end_arrival());
    vad_.forget_speech();
    respond();
  }

  void respond() {
    interrupt_reply({});
    Job job{.format = &live_wire,
            .id = backend_.new_id(),
            .faults = backend_.draw_faults(),
            .with_transcript = with_transcript_};
    auto refused = dialogue_.answer(wanted_, job);
    if (!refused) refused = start_reply(std::move(job), arrival_.at);
    if (refused) refuse(*refused);
  }

  void reply_ended(const std::string& /*lane*/, const Job& job) override {
    dialogue_.add_answer(job);
    if (job.faults.ends_in_error()) refuse(simulated_failure());
  }

  bool is_set_up_ = false, detects_ = true, with_transcript_ = false;
  AnswerSettings wanted_;
  Dialogue dialogue_{settings_, id_};
  Vad vad_;
  std::optional<Duration> turn_start_;
};

}  // namespace

std::unique_ptr<net::Session> open_gemini_live(const SocketSession::Upgrade& upgrade) {
  return std::make_unique<LiveSession>(upgrade);
}

}  // namespace tokenpace::sim
