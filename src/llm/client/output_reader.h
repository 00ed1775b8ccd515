#pragma once
// Reads and times the content of a reply that is not generated text: embeddings, a ranking, a
// transcript, speech or a service's answer.

#include <optional>
#include <string>
#include <string_view>

#include "audio/mp3_decoder.h"
#include "audio/playback.h"
#include "audio/stream_decoder.h"
#include "base/headers.h"
#include "llm/dialect/reply.h"
#include "llm/dialect/retrieval/vector_skipper.h"
#include "llm/dialect/whole_reply.h"
#include "model/record.h"

namespace tokenpace::llm {

// A ReplyReader gives it the body of a success, once that has been divided into events. No I/O.
class OutputReader {
 public:
  // `playback`, if there is one, also gets the audio.
  OutputReader(Api api, const Asked& asked, audio::Playback* playback);

  enum class Body : std::uint8_t { events, whole, audio };
  Body read_head(const Headers& headers, ReplyFacts& facts);

  // Appends what must be held of a reply that is read whole.
  void hold(std::string_view bytes, std::string& whole);
  void read_whole(std::string_view whole, const Arrival& arrival, ReplyFacts& facts);
  void read_event(const Delta& delta, const ReplyFacts& facts, const Arrival& arrival);
  void read_audio(std::string_view bytes, const Arrival& arrival);
  void read_end(const ReplyFacts& facts);

  [[nodiscard]] bool any_output() const;
  [[nodiscard]] const std::string& request_id() const { return request_id_; }
  [[nodiscard]] bool began() const { return first_at_ || unreadable_; }
  [[nodiscard]] bool only_unknown_events() const {
    return first_byte_at_ && !began() && !saw_audio_;
  }
  [[nodiscard]] const ReplyProblem& problem() const { return problem_; }
  // Why a reply that is whole gives its user nothing; empty where it does.
  [[nodiscard]] std::string_view lack() const;
  [[nodiscard]] const ReplyContent& content() const { return content_; }

  void fill(Record& record, const ReplyFacts& facts, Instant start, Duration start_slack) const;

 private:
  void note_output(const Arrival& arrival);
  void note_relayed(const Arrival& arrival);
  void read_mp3(std::string_view bytes, const Arrival& arrival);

  Api api_;
  Operation operation_ = operation_of(api_);
  Asked asked_;
  retrieval::VectorSkipper vectors_;
  std::optional<audio::StreamDecoder> decoder_;
  audio::Playback heard_;
  audio::Playback* also_heard_;
  std::string request_id_;
  ReplyContent content_;
  ReplyProblem problem_;
  std::optional<Instant> first_at_;
  Arrival last_;
  bool complete_ = false;

  // Only for a reply that is relayed.
  std::optional<audio::Mp3Decoder> mp3_;
  std::optional<Instant> first_byte_at_;
  Instant last_byte_at_;
  bool saw_audio_ = false, unreadable_ = false;
};

}  // namespace tokenpace::llm
