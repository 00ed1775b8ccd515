#include "loadgen/runner/call_calibration.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "audio/stream_decoder.h"
#include "base/units.h"
#include "llm/client/redaction.h"
#include "llm/dialect/dialect.h"
#include "loadgen/runner/call_inputs.h"
#include "loadgen/runner/requests.h"
#include "results/summary/diagnosis.h"

namespace tokenpace::loadgen {
namespace {

constexpr int usual_speech_rate = 24'000;

bool sets_field(const Target& target, std::string_view name) {
  return std::ranges::count(target.extra_body, name, &BodyField::name) > 0;
}

// Rerankers agree on neither a path nor the name of the documents.
void add_rerank_variants(const Target& given, std::vector<Target>& variants) {
  std::vector<std::string> paths{given.url.path};
  const std::string usual = llm::request_path(given, false);
  const std::size_t version = usual.find("/v1/rerank");
  if (!llm::api_in_url(given.url) && version != std::string::npos) {
    paths.push_back(usual.substr(0, version) + "/v2/rerank");
    paths.push_back(usual.substr(0, version) + "/rerank");
  }
  for (const std::string& path : paths) {
    for (const bool texts : {false, true}) {
      if (path == given.url.path && !texts) continue;
      Target& variant = variants.emplace_back(given);
      variant.url.path = path;
      variant.quirks.rerank_texts = texts;
    }
  }
}

void add_speech_variants(const Target& given, std::vector<Target>& variants) {
  if (!given.voice) variants.emplace_back(given).quirks.own_voice = true;
  if (given.sample_rate || sets_field(given, "response_format")) return;
  for (Target variant : std::vector(variants)) {
    add_body_field(variant, {"response_format", R"("pcm")"});
    variants.push_back(std::move(variant));
  }
}

// The ways to ask, the most usual first.
std::vector<Target> variants_of(const Target& given) {
  std::vector<Target> variants{given};
  if (given.api == Api::rerank) add_rerank_variants(given, variants);
  if (given.api == Api::openai_speech) add_speech_variants(given, variants);
  if (given.api == Api::openai_transcriptions)
    variants.emplace_back(given).quirks.streams_transcript = false;
  return variants;
}

bool is_wrong_format(const Record& record) {
  return record.status == Status::protocol_error &&
         contains(record.error.value_or(""), "not audio that can be timed");
}

// Could it have failed for the way in which it was asked?
bool may_be_our_guess(const Record& record) {
  if (record.status == Status::http_error)
    return record.http_status != 401 && record.http_status != 403 && record.http_status <= 501;
  return record.status == Status::protocol_error || record.status == Status::truncated;
}

bool streamed_its_audio(const Record& record) {
  constexpr double most_of_the_time = 0.8, transfer_ms = 20;
  return record.ttft_ms < (most_of_the_time * record.duration_ms.value_or(0)) - transfer_ms;
}

class CallCalibrator {
 public:
  CallCalibrator(const BenchmarkSpec& spec, Prober& prober)
      : spec_(spec), state_(*spec.target_state), target_(state_.target), prober_(prober) {}

  std::optional<Record> run() && {
    const bool has_sizes = target_.api == Api::openai_embeddings || target_.api == Api::rerank;
    if (state_.met && !has_sizes) return std::nullopt;
    if (!state_.met && target_.api == Api::openai_embeddings) size_texts();
    input_ = RequestMaker(spec_, 0).typical_input();

    constexpr int tries = 3;
    const Instant deadline = now() + 10s;
    for (int tried = 1;; ++tried) {
      Record record = state_.met ? ask(input_) : ask_each_way();
      if (record.status == Status::ok) adopt(record);
      if (record.status == Status::ok || record.status == Status::cancelled) return std::nullopt;
      if (is_wrong_format(record)) refuse_format(record);
      const bool last = tried == tries || now() > deadline;
      if (is_lasting(record) ||
          (last && (record.status == Status::timeout || record.status == Status::empty))) {
        if (spec_.workload.prompts) record.original_error = llm::strip_content(record);
        record.cost_usd.reset();
        return record;
      }
      // Failures that come and go are for the measurement to count.
      if (last) return std::nullopt;
    }
  }

 private:
  static bool is_lasting(const Record& record) {
    return results::is_lasting(results::cause_of({.status = record.status,
                                                  .http_status = record.http_status,
                                                  .message = record.error.value_or(""),
                                                  .quota = record.quota}));
  }

  Record ask(const Chat& input) {
    return prober_.ask(call_request(target_, state_.route, input)).record;
  }

  // Well under the wanted length, which may be all that the model takes.
  void size_texts() {
    if (spec_.workload.prompts || spec_.workload.chat) return;
    constexpr std::int64_t few = 4, more = 20, many = 500;
    CallInputs inputs(spec_);
    for (const std::int64_t words :
         {few, std::clamp(spec_.workload.input.median() / 2, more, many)}) {
      const Record record = ask({.messages = {{.text = inputs.made_up(words)}}});
      if (record.status != Status::ok || !record.input_tokens) return;
      CallInputs::sizer_of(state_).learn(words, *record.input_tokens);
    }
  }

  // Where every way fails, the failure that says most is reported.
  Record ask_each_way() {
    const auto weight = [](const Record& record) {
      if (record.ttfo_ms) return 4;  // its format was right
      if (contains(record.error.value_or(""), audio::StreamDecoder::unknown_rate)) return 3;
      if (is_wrong_format(record)) return 2;
      return record.http_status == 404 || record.http_status == 405 ? 0 : 1;
    };
    const std::vector<Target> variants = variants_of(target_);
    std::optional<Record> failure;
    for (const Target& variant : variants) {
      target_ = variant;
      Record record = ask(input_);
      if (record.status == Status::ok)
        return confirmed(variants.front(), failure, std::move(record));
      const bool settled = !may_be_our_guess(record);
      if (!failure || settled || weight(record) > weight(*failure)) failure = std::move(record);
      if (settled) break;
    }
    target_ = variants.front();
    return failure.value_or(Record{});
  }

  // A fault that has passed by itself must not change how every request is made.
  Record confirmed(const Target& usual, const std::optional<Record>& failure, Record success) {
    if (!failure || is_lasting(*failure)) return success;
    Target other = std::exchange(target_, usual);
    if (Record again = ask(input_); again.status == Status::ok) return again;
    target_ = std::move(other);
    return success;
  }

  void adopt(const Record& record) {
    state_.accepted_input = std::make_shared<Chat>(input_);
    if (std::exchange(state_.met, true)) return;
    state_.answers_as = record.model;
    if (record.response_id.value_or("").starts_with(llm::simulators_ids)) state_.simulated = true;
    if (!target_.quirks.streams_transcript) {
      state_.notes.push_back({"left_out",
                              "The server could not stream a transcript, so it was asked for each "
                              "in one piece. Choose this with --no-stream."});
    }
    if (target_.api == Api::openai_speech && !target_.sample_rate &&
        !sets_field(target_, "response_format") && !streamed_its_audio(record))
      try_raw_samples(record);
  }

  // Some servers hold a WAV file back until it is whole, and stream raw samples, as a voice
  // application would ask for. Their rate is known only if both hold the same speech.
  void try_raw_samples(const Record& wav) {
    target_.sample_rate = usual_speech_rate;
    const Record raw = ask(input_);
    target_.sample_rate.reset();
    if (raw.status != Status::ok || !streamed_its_audio(raw)) return;
    const double samples = raw.output_audio_ms.value_or(0) * usual_speech_rate / 1e3;
    for (const int rate : {8'000, 16'000, 22'050, 24'000, 32'000, 44'100, 48'000}) {
      if (std::abs(samples - (wav.output_audio_ms.value_or(0) * rate / 1e3)) < 0.5)
        target_.sample_rate = rate;
    }
    if (target_.sample_rate) return;
    state_.notes.push_back(
        {"left_out",
         fmt::format("The figures are for WAV, which this server sends in one piece. It "
                     "streams raw PCM, whose first audio took {} against {}, but does "
                     "not say at what rate. To measure that, give --sample-rate.",
                     format_ms(raw.ttft_ms.value_or(0)), format_ms(wav.ttft_ms.value_or(0)))});
  }

  [[noreturn]] void refuse_format(const Record& record) const {
    const std::string said = record.error.value_or("");
    const char* fix = "Make the server answer in WAV or raw PCM, as response_format asks.";
    if (sets_field(target_, "response_format"))
      fix = "Leave response_format out of the extra body, or make it wav or pcm.";
    if (contains(said, audio::StreamDecoder::unknown_rate))
      fix = "Give its rate with --sample-rate, such as 24000, or sample_rate in tokenpace.toml.";
    throw Error(fmt::format("{}: {}.", target_.name, said), fix);
  }

  const BenchmarkSpec& spec_;
  TargetState& state_;
  Target& target_;
  Prober& prober_;
  Chat input_;
};

}  // namespace

std::optional<Record> calibrate_call(const BenchmarkSpec& spec, Prober& prober) {
  return CallCalibrator(spec, prober).run();
}

}  // namespace tokenpace::loadgen
