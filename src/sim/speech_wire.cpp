// OpenAI's speech API: bare audio, or events that hold it.
#include <fmt/format.h>

#include <map>

#include "base/base64.h"
#include "base/json.h"
#include "sim/audio_codec.h"
#include "sim/operations.h"
#include "sim/wire.h"

namespace tokenpace::sim {
namespace {

using namespace std::string_view_literals;

// One channel of 16 bits at 24 kHz. Its lengths are placeholders, as in any WAV that is streamed.
constexpr std::string_view wav_header =
    "RIFF\xFF\xFF\xFF\xFF"
    "WAVEfmt \x10\0\0\0\x01\0\x01\0\xC0\x5D\0\0\x80\xBB\0\0\x02\0\x10\0"
    "data\xFF\xFF\xFF\xFF"sv;

class SpeechWire final : public Wire {
 public:
  using Wire::Wire;

 private:
  void send(std::string& out, std::string_view bytes) const {
    if (!in_events_) {
      out += bytes;
    } else if (!bytes.empty()) {
      event(out, fmt::format(R"({{"type":"speech.audio.delta","audio":"{}"}})", to_base64(bytes)));
    }
  }

  void begin(std::string& out) override {
    if (in_events_) Wire::begin(out);
    if (job_.encoding == "wav") {
      send(out, wav_header);
    } else if (job_.encoding != "pcm") {
      compressor_.emplace(job_.encoding);
    }
  }

  void tokens(std::string& out, std::int64_t first, std::int64_t count) override {
    if (compressor_) {
      std::string pcm;
      job_.speech->append_bytes(pcm, first, count);
      send(out, compressor_->add(pcm));
    } else if (in_events_) {
      open_event(out);
      out += R"({"type":"speech.audio.delta","audio":")";
      job_.speech->append_base64(out, first, count);
      out += R"("})";
      close_event(out);
    } else {
      job_.speech->append_bytes(out, first, count);
    }
  }

  void ending(std::string& out) override {
    if (compressor_) send(out, compressor_->finish());
    if (!in_events_) return;
    const std::int64_t input = job_.prompt.tokens();
    const std::int64_t output = audio_tokens(job_.speech->length_ms());
    const std::string usage =
        fmt::format(R"(,"usage":{{"input_tokens":{},"output_tokens":{},"total_tokens":{}}})", input,
                    output, input + output);
    event(out, fmt::format(R"({{"type":"speech.audio.done"{}}})", job_.include_usage ? usage : ""));
    event(out, "[DONE]");
  }

  std::string whole_reply() override { return {}; }  // it always streams

  bool in_events_ = job_.content_type.empty();
  std::optional<Compressor> compressor_;
};

constexpr WireFormat speech_wire{.api = Api::openai_speech, .make = make_wire<SpeechWire>};

// Empty for a format that it cannot write.
std::string_view audio_content_type(const std::string& encoding) {
  static const auto types = [] {
    std::map<std::string, std::string_view> all{
        {"mp3", "audio/mpeg"}, {"opus", "audio/opus"}, {"flac", "audio/flac"}};
    std::erase_if(all, [](const auto& entry) { return !Compressor::writes(entry.first); });
    return all;
  }();
  return types.contains(encoding) ? types.at(encoding) : "";
}

}  // namespace

std::optional<Refusal> read_speech(const net::ReceivedRequest& request, const Settings& settings,
                                   Job& job) {
  constexpr std::int64_t most_characters = 4'096;
  const Json body = parse_request(request.body);
  const std::string_view input = body["input"].text();
  const std::int64_t characters = characters_in(input);
  if (characters == 0 || characters > most_characters)
    return invalid("The body must be a JSON object whose 'input' has 1 to 4,096 characters.");
  if (auto refused = refuse_model(body["model"].text(), settings)) return refused;
  job.encoding = body["response_format"] ? body["response_format"].text() : "mp3";
  if (job.faults.has(Fault::wrong_audio_format))
    job.encoding = job.encoding == "mp3" ? "wav" : "mp3";
  std::string_view type = job.encoding == "pcm" ? "audio/pcm" : "audio/wav";
  if (job.encoding != "pcm" && job.encoding != "wav") type = audio_content_type(job.encoding);
  if (type.empty()) return invalid("'response_format' must be pcm, wav, mp3, opus or flac.");

  job.format = &speech_wire;
  job.stream = true;
  if (body["stream_format"].text() != "sse") job.content_type = type;
  job.prompt.add_text(input);
  job.reading = settings.wait_per_character * characters;
  job.speech.emplace(settings, characters, job.faults.has(Fault::silent_audio));
  return std::nullopt;
}

}  // namespace tokenpace::sim
