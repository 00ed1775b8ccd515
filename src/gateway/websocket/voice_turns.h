#pragma once

// Makes a record of each turn in a voice session, from the messages that pass both ways. No I/O.

#include <deque>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gateway/websocket/speech_end.h"
#include "llm/client/turn_reader.h"

namespace tokenpace::gateway {

// A turn's wait runs from the end of the speech that it answers, or else from the client's request
// for it. A response that only calls tools is one turn with the response that follows their
// results.
class VoiceTurns {
 public:
  struct Turn {
    Record record;
    Instant start, end;
  };
  struct Wait {
    Instant since;
    std::optional<Instant> last_output;
  };

  enum class Kind : std::uint8_t {
    conversation,
    transcription,  // each transcript is a turn
    sideband,       // the audio goes another way, so no turn can be timed
  };
  VoiceTurns(Api api, Kind kind, std::vector<std::string> secrets);

  void from_client(const llm::realtime::ClientEvent& event, Instant at);
  [[nodiscard]] bool from_target(std::string_view message, Instant at);  // did a turn begin?
  void tick(Instant at);
  // A session that `broke` between turns leaves a failed turn too.
  void end(const llm::Cut& cut, bool broke, Instant at);

  [[nodiscard]] std::optional<Wait> longest_wait() const;
  [[nodiscard]] std::vector<Turn> take_finished() { return std::exchange(finished_, {}); }

 private:
  struct Speech {
    std::optional<Instant> ended_at;  // absent where it was not found
    Instant known_at;
    bool will_be_answered = false;  // without being asked
  };
  struct Ask {
    Instant at;
    bool aside = false;
  };
  struct Response {
    llm::TurnReader reader;
    std::string id;
    Instant start, ended_at;
    std::optional<Instant> last_output;
    std::optional<Turn> before;  // its tool calls
    bool timed = true, after_speech = false, calls_tools = false;
    bool generated = false;  // Gemini then waits out the sound before it ends the turn
  };

  void speech_ended(std::optional<Instant> ended_at, Instant at, bool will_be_answered);
  void read_session(const JsonObject& message, const llm::realtime::ServerEvent& event, Instant at);
  bool read_transcript(const JsonObject& message, Instant at);
  void read_error(const JsonObject& message, int status, Instant at);
  Response& begin(std::string_view id, bool aside, Instant at);
  void read(Response& response, const JsonObject& message, Instant at);
  void conclude(Response& response, const std::optional<llm::Cut>& cut);
  void give_up_on_tools();
  void note_unheard_speech(const llm::Cut& cut, Instant at);

  Api api_;
  Kind kind_;
  std::vector<std::string> secrets_;
  llm::realtime::SessionFacts session_;
  bool answers_unasked_ = true, detects_turns_ = false, has_been_greeted_ = false;
  bool just_failed_ = false;  // so that the close which follows an error is not a second failure
  llm::TurnReader between_;   // it reads what comes between responses, and each starts as its copy
  SpeechEnd speech_end_;
  std::deque<Speech> speech_;  // that awaits its response or its transcript
  std::deque<Ask> asks_;
  std::list<Response> responses_;
  std::string last_id_;
  std::optional<Turn> awaiting_tools_;
  std::vector<Turn> finished_;
};

}  // namespace tokenpace::gateway
