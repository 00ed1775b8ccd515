#pragma once
// Turns the bytes of a model's HTTP reply into a record.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/headers.h"
#include "llm/client/token_clock.h"
#include "llm/dialect/json_array.h"
#include "llm/dialect/ndjson.h"
#include "llm/dialect/rate_limits.h"
#include "llm/dialect/sse.h"
#include "llm/dialect/whole_reply.h"
#include "model/api.h"

namespace tokenpace::audio {
class Playback;
}  // namespace tokenpace::audio

namespace tokenpace::llm {

class OutputReader;

// Why a call stopped before its reply was whole.
struct Cut {
  Status status;
  std::string message;
};

// Reads one HTTP reply as it arrives, and says how it ended and how long it took. No I/O.
class ReplyReader {
 public:
  static constexpr std::size_t max_event_bytes = std::size_t{8} << 20U;
  static constexpr std::size_t max_reply_bytes = std::size_t{256} << 20U;
  static constexpr std::size_t max_error_bytes = std::size_t{64} << 10U;

  struct Expected {
    Api api = Api::openai_chat;
    bool stream = true;
    bool keep_text = false;
    bool with_quota = true;  // also read the quota headers of a success
    // Gets each event's data, or the whole of an unstreamed reply, after facts() is updated.
    std::function<void(std::string_view)> on_event;

    // For an API that generates no text. With no target, raw speech is taken to be OpenAI's 24 kHz.
    const Target* target = nullptr;
    std::optional<std::size_t> items;     // texts to embed, or documents to rank
    audio::Playback* playback = nullptr;  // also gets the reply's audio
    std::optional<Relayed> relayed;
  };
  ReplyReader();
  explicit ReplyReader(Expected expected);
  ReplyReader(ReplyReader&& other) noexcept;
  ReplyReader& operator=(ReplyReader&& other) noexcept;
  ~ReplyReader();

  void list_hot_memory(PrefetchList& list) const;  // what read_body() will use
  void read_head(int status, const Headers& headers);
  void read_body(std::string_view bytes, const Arrival& arrival);
  void read_end();

  [[nodiscard]] bool broken() const { return broken_.has_value(); }  // stop reading
  [[nodiscard]] bool concluded() const { return facts_.end_marker || facts_.error; }
  // Has its user had anything: an answer's first token, a sound, or all of any other reply?
  [[nodiscard]] bool any_output() const;
  // Or in bare audio, which can also be passed on as it comes.
  [[nodiscard]] bool in_events() const {
    return shape_ != Shape::unknown && shape_ != Shape::whole;
  }
  [[nodiscard]] bool in_audio() const { return shape_ == Shape::audio; }
  [[nodiscard]] bool mid_event() const {
    return !facts_.end_marker && (events_.has_partial_event() || pending_bytes() > 0);
  }
  // Those after the last whole event, in a stream of lines or an array.
  [[nodiscard]] std::size_t pending_bytes() const {
    return lines_.pending_bytes() + items_.pending_bytes();
  }
  [[nodiscard]] const TokenClock& clock() const { return clock_; }
  [[nodiscard]] const ReplyFacts& facts() const { return facts_; }

  // The answer without its reasoning, where it was to be kept.
  [[nodiscard]] std::string text() const;
  // The same so far, less its first `from` bytes, without making a copy.
  [[nodiscard]] std::string_view answer_from(std::size_t from) const;
  [[nodiscard]] ReplyContent content() const;  // with that text

  struct Context {
    Instant start;
    Duration start_slack{};
    std::optional<Cut> cut;
    std::span<const std::string> secrets;
    std::size_t max_message_bytes = max_error_bytes;
  };
  // Returns what the reply said about the user's quota.
  QuotaReport fill(Record& record, const Context& context) const;

 private:
  enum class Shape : std::uint8_t { unknown, events, lines, array, whole, audio };

  sse::Step next_event(std::string_view& bytes);
  void read_events(std::string_view bytes, const Arrival& arrival);
  void read_event(const sse::Event& event);
  struct Failure {
    Status status;
    std::string message;
    std::optional<std::string> safe_message;  // set where the message quotes the server
  };
  [[nodiscard]] std::optional<Failure> failure(const std::optional<Cut>& cut) const;
  [[nodiscard]] std::optional<Failure> output_failure() const;
  void read_output_head(const Headers& headers);
  void read_output(std::string_view bytes, const Arrival& arrival);

  Expected expected_;
  int http_status_ = 0;
  QuotaReport quota_;
  std::string text_;
  Shape shape_ = Shape::unknown;
  std::size_t body_bytes_ = 0;
  std::string whole_;
  std::string location_, encoding_;
  std::string error_event_;  // the first
  std::optional<std::string> broken_;
  sse::Decoder events_{max_event_bytes};
  ndjson::Decoder lines_{max_event_bytes};
  json_array::Decoder items_{max_event_bytes};
  Arrival arrival_;
  Delta delta_;
  ReplyFacts facts_;
  TokenClock clock_;
  std::unique_ptr<OutputReader> output_;  // null where the reply is generated text
};

// The text of a complete reply. Empty where it has none, or also calls a tool.
std::string text_of(Api api, std::string_view reply, bool stream);

}  // namespace tokenpace::llm
