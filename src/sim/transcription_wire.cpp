// OpenAI's transcription API.
#include <fmt/format.h>

#include "net/form.h"
#include "sim/audio_codec.h"
#include "sim/operations.h"
#include "sim/wire.h"
#include "sim/words.h"

namespace tokenpace::sim {
namespace {

class TranscriptionWire final : public Wire {
 public:
  using Wire::Wire;

 private:
  [[nodiscard]] std::string transcript() const {
    return made_up_text(job_.output_tokens, settings_.sentence_tokens);
  }

  [[nodiscard]] std::string usage() const {
    if (!job_.include_usage) return {};
    const std::int64_t input = job_.prompt.tokens();
    return fmt::format(R"(,"usage":{{"type":"tokens","input_tokens":{0},"output_tokens":{1},)"
                       R"("total_tokens":{2},"input_token_details":{{"audio_tokens":{0},)"
                       R"("text_tokens":0}}}})",
                       input, job_.output_tokens, input + job_.output_tokens);
  }

  void tokens(std::string& out, std::int64_t first, std::int64_t count) override {
    event(out, fmt::format(R"({{"type":"transcript.text.delta","delta":"{}"}})",
                           text(first, count).substr(first == 0 ? 1 : 0)));
  }

  void ending(std::string& out) override {
    event(out,
          fmt::format(R"({{"type":"transcript.text.done","text":"{}"{}}})", transcript(), usage()));
    event(out, "[DONE]");
  }

  std::string whole_reply() override {
    if (job_.encoding == "text") return transcript() + "\n";
    if (job_.encoding == "json")
      return fmt::format(R"({{"id":"{}","text":"{}"{}}})", job_.id, transcript(), usage());
    return fmt::format(R"({{"id":"{0}","text":"{1}","language":"english","duration":{2},)"
                       R"("usage":{{"type":"duration","seconds":{2}}}}})",
                       job_.id, transcript(), static_cast<double>(job_.heard_ms) / 1'000);
  }
};

constexpr WireFormat transcription_wire{.api = Api::openai_transcriptions,
                                        .make = make_wire<TranscriptionWire>};

}  // namespace

std::optional<Refusal> read_transcription(const net::ReceivedRequest& request,
                                          const Settings& settings, Job& job) {
  auto form = net::parse_form(find_header(request.head.headers, "content-type"), request.body);
  if (!form || !form->contains("file"))
    return invalid("The body must be multipart/form-data with 'file'.");
  const auto field = [&](const char* name) { return (*form)[name].content; };
  if (auto refused = refuse_model(field("model"), settings)) return refused;
  const auto length = audio_length(field("file"));
  if (!length) return invalid("'file' must be audio, such as WAV, FLAC, Ogg or MP3.");
  job.encoding = field("response_format").empty() ? "json" : field("response_format");
  if (job.encoding != "json" && job.encoding != "text" && job.encoding != "verbose_json")
    return invalid("'response_format' must be json, text or verbose_json.");

  job.format = &transcription_wire;
  job.stream = field("stream") == "true";
  if (job.encoding == "text" && !job.stream) job.content_type = "text/plain; charset=utf-8";
  job.heard_ms = std::chrono::round<std::chrono::milliseconds>(*length).count();
  job.prompt.add_opaque(audio_tokens(job.heard_ms));
  job.output_tokens = answer_length(transcript_tokens(job.heard_ms), job.faults);
  return std::nullopt;
}

}  // namespace tokenpace::sim
