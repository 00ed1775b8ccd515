#include "llm/client/output_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_span.h"
#include "base/units.h"
#include "llm/client/token_clock.h"
#include "llm/dialect/parts.h"

namespace tokenpace::llm {
namespace {

constexpr std::size_t max_transcript_bytes = std::size_t{8} << 20U;

// OpenAI's API defines the rate, but servers that copy the API often keep their model's own.
std::optional<int> raw_rate_of(const Target* target) {
  if (target == nullptr) return Relayed::openai_rate;
  if (target->sample_rate) return target->sample_rate;
  const bool is_openai = is_one_of(target->provider.value_or(""), {"openai", "azure"});
  return is_openai ? std::optional(Relayed::openai_rate) : std::nullopt;
}

audio::StreamDecoder decoder_for(const Asked& asked, const Headers& headers,
                                 std::string_view type) {
  if (!asked.relayed) return {headers, raw_rate_of(asked.target)};
  if (asked.relayed->asked_for_raw || contains(type, "pcm"))
    return {headers, asked.relayed->raw_rate};
  // Other codings have no signature either, so a rate alone does not make it 16-bit samples.
  return {{{"content-type", std::string(type.substr(0, type.find(';')))}}, std::nullopt};
}

// A page, or JSON that was cut short, is no answer in any API.
bool may_be_an_answer(std::string_view whole) {
  whole = trim(whole);
  if (whole.empty() || whole.starts_with('<')) return false;
  if (whole.starts_with('{')) return static_cast<bool>(scan_object(whole));
  return !whole.starts_with('[') || whole.ends_with(']');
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
  if (operation_ == Operation::speech) decoder_ = decoder_for(asked_, headers, type);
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

void OutputReader::note_relayed(const Arrival& arrival) {
  if (!asked_.relayed) return;
  if (!first_byte_at_) first_byte_at_ = arrival.at;
  last_byte_at_ = arrival.at;
}

void OutputReader::read_whole(std::string_view whole, const Arrival& arrival, ReplyFacts& facts) {
  problem_ = dialect_of(api_).read_whole(whole, asked_, facts, content_);
  if (!problem_ && operation_ == Operation::embeddings && asked_.keep) {
    content_.embedding = vectors_.first_vector();
    if (content_.embedding.empty()) problem_ = "the reply's first vector is not all numbers";
  }
  if (problem_ && asked_.relayed && !facts.error && may_be_an_answer(whole)) {
    problem_.reset();
    note_relayed(arrival);
    unreadable_ = decoder_.has_value();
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
  if (!facts.error && !facts.end_marker) note_relayed(arrival);
  if (!asked_.relayed && content_.text.size() < max_transcript_bytes) content_.text += delta.text;
  if (!delta.text.empty() || facts.transcript) note_output(arrival);
  if (facts.end_marker) read_end(facts);
}

void OutputReader::read_audio(std::string_view bytes, const Arrival& arrival) {
  if (!decoder_) return;
  note_relayed(arrival);
  saw_audio_ = true;
  while (const auto samples = decoder_->next(bytes)) {
    if (samples->bytes.empty()) continue;
    note_output(arrival);
    // The first sound may be in any of a read's packets, and its time is that of the last.
    for (audio::Playback* playback : {&heard_, also_heard_}) {
      if (playback != nullptr) playback->add_bytes(samples->bytes, samples->rate, arrival, true);
    }
  }
  const std::string& format = decoder_->problem();
  if (format.empty()) return;
  if (!asked_.relayed) {
    problem_ = fmt::format("the reply is {}, and not audio that can be timed", format);
  } else if (format == "mp3") {
    read_mp3(bytes, arrival);
  } else {
    unreadable_ = true;
  }
}

void OutputReader::read_mp3(std::string_view bytes, const Arrival& arrival) {
  if (!mp3_) mp3_.emplace().feed(decoder_->unread());
  mp3_->feed(bytes);
  while (const auto frame = mp3_->next(!heard_.first_sound())) {
    note_output(arrival);
    if (frame->samples.empty()) {
      heard_.add_length(frame->length, frame->rate, arrival);
    } else {
      heard_.add(frame->samples, frame->rate, arrival, true);
    }
  }
  unreadable_ = mp3_->failed();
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
  // Its client may have sent a recording with no words in it, or a text with none to say.
  const bool should_be_heard =
      asked_.relayed && asked_.relayed->has_words && first_at_ && !unreadable_;
  if (asked_.relayed && (first_at_ || first_byte_at_) && !should_be_heard) return {};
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

  const auto since_start = [&](Instant at) { return to_ms(std::max(at - start, Duration{})); };
  if (first_byte_at_ && (unreadable_ || !first_at_)) {
    record.ttft_ms = since_start(*first_byte_at_);
    record.total_ms = since_start(last_byte_at_);
    record.untimed = true;
    return;
  }
  if (!first_at_) return;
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
  } else if (decoder_ && asked_.relayed && !asked_.relayed->has_words) {
    record.untimed = true;
  }
  record.timing_uncertain = slack + start_slack > TokenClock::tolerance;
  record.read_lag_ms = to_ms(slack + start_slack);
}

}  // namespace tokenpace::llm
