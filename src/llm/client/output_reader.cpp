#include "llm/client/output_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "llm/client/token_clock.h"
#include "llm/dialect/parts.h"

namespace tokenpace::llm {
namespace {

constexpr std::size_t max_transcript_bytes = std::size_t{8} << 20U;

// OpenAI's API defines the rate, but servers that copy the API often keep their model's own.
std::optional<int> raw_rate_of(const Target* target) {
  constexpr int openai_rate = 24'000;
  if (target == nullptr) return openai_rate;
  if (target->sample_rate) return target->sample_rate;
  const bool is_openai = is_one_of(target->provider.value_or(""), {"openai", "azure"});
  return is_openai ? std::optional(openai_rate) : std::nullopt;
}

// Text Embeddings Inference has these only in its headers.
void read_tei_headers(const Headers& headers, ReplyFacts& facts) {
  if (const auto tokens = parse_as<std::uint32_t>(find_header(headers, "x-compute-tokens")))
    facts.input_tokens = *tokens;
  update(facts.queue_ms, parse_decimal(find_header(headers, "x-queue-time")));
  update(facts.prefill_ms, parse_decimal(find_header(headers, "x-inference-time")));
}

}  // namespace

OutputReader::OutputReader(Api api, const Asked& asked, audio::Playback* playback)
    : api_(api), asked_(asked), vectors_(asked.keep), also_heard_(playback) {}

OutputReader::Body OutputReader::read_head(const Headers& headers, ReplyFacts& facts) {
  const std::string type = lower(find_header(headers, "content-type"));
  request_id_ = find_header(headers, "x-request-id");
  if (operation_ == Operation::embeddings || operation_ == Operation::rerank)
    read_tei_headers(headers, facts);
  if (operation_ == Operation::speech) decoder_.emplace(headers, raw_rate_of(asked_.target));
  if (contains(type, "event-stream") && dialect_of(api_).read != nullptr) return Body::events;
  return decoder_ && !contains_any(type, {"json", "html"}) ? Body::audio : Body::whole;
}

void OutputReader::hold(std::string_view bytes, std::string& whole) {
  const bool reads_answer = asked_.keep || (asked_.target != nullptr && asked_.target->service &&
                                            !asked_.target->service->output.empty());
  if (operation_ == Operation::embeddings) {
    vectors_.add(bytes, whole);
  } else if (operation_ != Operation::service || reads_answer) {
    whole += bytes;
  }
}

void OutputReader::note_output(const Arrival& arrival) {
  if (!first_at_) first_at_ = arrival.at;
  last_ = arrival;
}

void OutputReader::read_whole(std::string_view whole, const Arrival& arrival, ReplyFacts& facts) {
  problem_ = dialect_of(api_).read_whole(whole, asked_, facts, content_);
  if (!problem_ && operation_ == Operation::embeddings && asked_.keep) {
    content_.embedding = vectors_.first_vector();
    if (content_.embedding.empty()) problem_ = "the reply's first vector is not all numbers";
  }
  if (problem_ || facts.error) return;
  facts.end_marker = true;
  note_output(arrival);
  read_end(facts);
}

void OutputReader::read_event(const Delta& delta, const ReplyFacts& facts, const Arrival& arrival) {
  if (decoder_ && !delta.audio.empty()) {
    read_audio(delta.audio, arrival);
    return;
  }
  if (content_.text.size() < max_transcript_bytes) content_.text += delta.text;
  if (!delta.text.empty() || facts.transcript) note_output(arrival);
  if (facts.end_marker) read_end(facts);
}

void OutputReader::read_audio(std::string_view bytes, const Arrival& arrival) {
  if (!decoder_) return;
  while (const auto samples = decoder_->next(bytes)) {
    if (samples->bytes.empty()) continue;
    note_output(arrival);
    // The first sound may be in any of a read's packets, and its time is that of the last.
    for (audio::Playback* playback : {&heard_, also_heard_}) {
      if (playback != nullptr) playback->add_bytes(samples->bytes, samples->rate, arrival, true);
    }
  }
  const std::string& format = decoder_->problem();
  if (!format.empty())
    problem_ = fmt::format("the reply is {}, and not audio that can be timed", format);
}

void OutputReader::read_end(const ReplyFacts& facts) {
  if (facts.transcript) content_.text = *facts.transcript;
  if (operation_ == Operation::transcription) content_.text = std::string(trim(content_.text));
  complete_ = true;
}

bool OutputReader::any_output() const {
  return decoder_ ? heard_.first_sound().has_value() : complete_ && first_at_;
}

std::string_view OutputReader::lack() const {
  if (operation_ == Operation::transcription && content_.text.empty())
    return "the transcript is empty";
  if (!decoder_ || heard_.first_sound()) return {};
  return first_at_ ? "the speech is silent" : "the reply holds no audio";
}

void OutputReader::fill(Record& record, const ReplyFacts& facts, Instant start,
                        Duration start_slack) const {
  const bool has_no_output_tokens =
      operation_ == Operation::embeddings || operation_ == Operation::rerank;
  if (facts.input_tokens > 0) {
    record.input_tokens = facts.input_tokens;
    record.output_tokens = has_no_output_tokens ? 0 : facts.output_tokens;
  }
  if (facts.input_audio_ms <= 1e9) record.input_audio_ms = facts.input_audio_ms;
  if (asked_.items) record.batch_size = static_cast<std::int64_t>(*asked_.items);
  if (!first_at_) return;

  const auto since_start = [&](Instant at) { return to_ms(std::max(at - start, Duration{})); };
  record.ttft_ms = since_start(*first_at_);
  record.total_ms = since_start(last_.at);
  Duration slack = last_.stamped ? Duration{} : last_.at - last_.earliest;
  if (decoder_) record.output_audio_ms = to_ms(heard_.length());
  if (const auto sound = heard_.first_sound()) {
    record.ttfo_ms = since_start(*sound);
    record.total_ms = std::max(record.total_ms, record.ttfo_ms);
    record.leading_silence_ms = to_ms(heard_.leading_silence());
    record.stall_ms = to_ms(heard_.stall());
    slack = heard_.first_sound_slack();
  } else if (!decoder_ && complete_) {
    record.ttfo_ms = record.total_ms;
  }
  record.timing_uncertain = slack + start_slack > TokenClock::tolerance;
  record.read_lag_ms = to_ms(slack + start_slack);
}

}  // namespace tokenpace::llm
