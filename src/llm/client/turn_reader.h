#pragma once
// Turns a realtime server's messages into a record for each turn. It does no I/O.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "audio/playback.h"
#include "llm/client/reply_reader.h"
#include "llm/dialect/realtime/realtime.h"

namespace tokenpace::llm {

// The names of a turn's stages. An early reply is in the background, and has no length.
constexpr std::string_view end_of_turn_stage = "end of turn", response_stage = "response",
                           leading_silence_stage = "leading silence",
                           early_reply_stage = "early reply";

// A detector may find that speech ended this much sooner than we do, and still have heard it all.
constexpr Duration detectors_differ_by = 200ms;

// How the error of a turn that timed out begins, where the server's detector was the cause.
constexpr std::string_view no_end_of_turn = "no end of turn";
constexpr std::string_view only_a_pause_answered =
    "the server answered at a pause in the speech, and gave no answer to the rest";

// One reader serves one session. Give it each message; once concluded(), call fill() and then
// next_turn().
class TurnReader {
 public:
  static constexpr std::size_t max_message_bytes = ReplyReader::max_event_bytes;

  enum class Side : std::uint8_t {
    // We speak, once for each turn, and the answer must be sound. A response that the server began
    // before it had heard all of the speech is billed to the turn, but is not its answer.
    caller,
    // Somebody else speaks, and each response is a turn. One of text or tool calls is timed by
    // those, and one that the client or its speech cut short is `cancelled`.
    relay,
  };
  explicit TurnReader(Api api = Api::openai_realtime, Side side = Side::caller);

  // `more_follows` is whether anything came after the message in the same read. The event points
  // into the message.
  const realtime::ServerEvent& read(std::string_view message, const Arrival& arrival,
                                    bool more_follows = false);
  // The server closed the socket, with a code and a reason of its own.
  void read_close(int code, std::string_view reason);

  // For a caller: the last of its speech has left, and ends this far into the session's audio.
  void speech_sent(Instant at, Duration position);
  void keep_text() { turn_.keep_text = true; }
  void next_turn() { turn_ = {}; }

  [[nodiscard]] const realtime::SessionFacts& session() const { return session_; }
  [[nodiscard]] const ReplyFacts& facts() const { return turn_.answer.facts; }
  [[nodiscard]] const audio::Playback& playback() const { return turn_.answer.playback; }
  [[nodiscard]] const std::string& text() const { return turn_.answer.text; }

  // When the server said that the turn had ended, and where in the session's audio.
  struct TurnEnd {
    Instant at;
    std::optional<double> audio_ms;
  };
  [[nodiscard]] const std::optional<TurnEnd>& turn_end() const { return turn_.end; }
  [[nodiscard]] std::optional<Instant> response_began() const { return turn_.answer.began; }
  [[nodiscard]] std::optional<Instant> last_sound_at() const { return turn_.answer.last_sound; }
  [[nodiscard]] std::int64_t early_replies() const { return turn_.early_replies; }
  [[nodiscard]] bool concluded() const;

  // `context.start` is the end of the caller's speech, from which every time is counted.
  QuotaReport fill(Record& record, const ReplyReader::Context& context) const;

 private:
  struct Response {
    std::string id;
    std::optional<Instant> began, last_sound;
    bool done = false, interrupted = false;
    ReplyFacts facts;
    std::string error_event, text;
    TokenClock clock;  // of its text and tool calls
    audio::Playback playback;
    std::size_t odd_byte = 0;  // of a sample that two messages split
    Duration largest_slack{};
  };
  struct Turn {
    bool keep_text = false;
    std::optional<Instant> speech_sent_at;
    Duration speech_position{};
    bool heard_speech = false;
    bool speech_is_open = false;  // as the server sees it, or else it ended the turn too soon
    std::optional<TurnEnd> end;
    Response answer;
    std::optional<Response> early;  // one that is still going on
    std::int64_t early_replies = 0;
    ReplyFacts early_usage;
    std::int64_t malformed_events = 0;
    std::optional<std::string> broken;
    int close_code = 0;
  };
  struct Failure {
    Status status;
    std::string message, safe_message;
  };

  static void add_usage(ReplyFacts& sum, const ReplyFacts& more);
  [[nodiscard]] bool heard_all(Instant at) const;
  void read_speech(const Arrival& arrival);
  void discard_answer();
  void end_early_reply();
  Response& response_for_event(const Arrival& arrival);
  void read_facts(std::string_view message, const Arrival& arrival, Response& response);
  void read_sound(JsonSpan sound, const Arrival& arrival, bool more_follows);

  [[nodiscard]] std::optional<Failure> failure(const std::optional<Cut>& cut) const;
  [[nodiscard]] std::string what_was_missing() const;
  void fill_sound(Record& record, const ReplyReader::Context& context) const;
  void fill_stages(Record& record, Instant start) const;

  Api api_;
  Side side_;
  realtime::SessionFacts session_;
  bool set_up_ = false;
  std::string model_;
  realtime::ServerEvent event_;
  Delta delta_;
  Turn turn_;
};

}  // namespace tokenpace::llm
