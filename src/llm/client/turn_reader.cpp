// TurnReader's handling of messages. turn_record.cpp makes the record.
#include "llm/client/turn_reader.h"

#include <fmt/format.h>

#include <utility>

#include "base/base64.h"

namespace tokenpace::llm {
namespace {

std::size_t decoded_size(std::string_view base64) {
  return (base64.find_last_not_of('=') + 1) * 3 / 4;
}

}  // namespace

TurnReader::TurnReader(Api api, Side side)
    : api_(api), side_(side), session_{.input = realtime::protocol_of(api).input} {}

void TurnReader::speech_sent(Instant at, Duration position) {
  turn_.speech_sent_at = at;
  turn_.speech_position = position;
}

bool TurnReader::concluded() const {
  const Response& answer = turn_.answer;
  // A relay's client may draw an error, as by cancelling twice, while the response goes on.
  const bool failed = answer.facts.error && (side_ == Side::caller || !answer.began);
  return answer.done || failed || turn_.broken;
}

bool TurnReader::heard_all(Instant at) const {
  return side_ == Side::relay || (turn_.speech_sent_at && at >= *turn_.speech_sent_at);
}

const realtime::ServerEvent& TurnReader::read(std::string_view message, const Arrival& arrival,
                                              bool more_follows) {
  event_.sound.clear();
  event_ = {.sound = std::move(event_.sound)};
  const JsonObject object = scan_object(message);
  if (!object) {
    ++turn_.malformed_events;
    return event_;
  }
  realtime::protocol_of(api_).scan(object, session_, event_);
  set_up_ = set_up_ || event_.ready;
  Response& answer = turn_.answer;
  if (concluded()) {
    // Gemini may send the usage in a message of its own.
    if (event_.has_facts && !event_.responding && !answer.facts.error) {
      read_facts(message, arrival, answer);
      answer.facts.error.reset();
    }
    return event_;
  }

  read_speech(arrival);
  if (event_.interrupted && side_ == Side::caller && !turn_.early) discard_answer();
  Response& response = response_for_event(arrival);
  response.interrupted = response.interrupted || event_.interrupted;
  if (event_.has_facts) read_facts(message, arrival, response);
  if (&response != &answer) {
    if (event_.done) end_early_reply();
    return event_;
  }
  for (const JsonSpan sound : event_.sound) read_sound(sound, arrival, more_follows);
  answer.done = event_.done;
  if (answer.done && event_.more_may_come && side_ == Side::caller && !answer.last_sound) {
    discard_answer();
    end_early_reply();
  }
  return event_;
}

void TurnReader::read_speech(const Arrival& arrival) {
  if (event_.speech_started) {
    turn_.heard_speech = true;
    if (side_ == Side::caller) {
      turn_.speech_is_open = true;
      discard_answer();
    }
    if (!turn_.answer.began) turn_.end.reset();
  }
  if (!event_.speech_stopped || turn_.answer.began) return;
  const bool at_a_pause = side_ == Side::caller && event_.audio_ms &&
                          from_ms(*event_.audio_ms) + detectors_differ_by < turn_.speech_position;
  turn_.heard_speech = true;
  turn_.speech_is_open = at_a_pause || !heard_all(arrival.at);
  if (!turn_.speech_is_open) turn_.end = TurnEnd{arrival.at, event_.audio_ms};
}

void TurnReader::discard_answer() {
  if (!turn_.answer.began) return;
  end_early_reply();
  turn_.early = std::exchange(turn_.answer, {});
  ++turn_.early_replies;
}

void TurnReader::end_early_reply() {
  if (turn_.early) add_usage(turn_.early_usage, turn_.early->facts);
  turn_.early.reset();
}

TurnReader::Response& TurnReader::response_for_event(const Arrival& arrival) {
  if (!event_.responding) return turn_.answer;
  const std::string_view id = event_.response_id;
  // Where responses have no ids, what follows an interruption is its end, or else a new response.
  if (turn_.early && turn_.early->interrupted && id.empty() && !event_.done) end_early_reply();
  if (turn_.early && (id.empty() || id == turn_.early->id)) return *turn_.early;
  if (turn_.answer.began) return turn_.answer;
  turn_.answer.began = arrival.at;
  turn_.answer.id = id;
  const bool gave_way = event_.interrupted && side_ == Side::caller;
  if (heard_all(arrival.at) && !turn_.speech_is_open && !gave_way) return turn_.answer;
  discard_answer();
  return *turn_.early;  // NOLINT(bugprone-unchecked-optional-access): it has just been set.
}

void TurnReader::read_facts(std::string_view message, const Arrival& arrival, Response& response) {
  ReplyFacts& facts = response.facts;
  // An error that a response outlived was not about it.
  if (event_.done) facts.error.reset();
  decode(api_, {.data = message}, facts, delta_);
  if (!facts.model.empty()) model_ = facts.model;
  if (facts.error && (event_.done || response.error_event.empty()))
    response.error_event = message.substr(0, ReplyReader::max_error_bytes);
  if (turn_.keep_text && response.text.size() < max_message_bytes) response.text += delta_.text;
  response.clock.observe(delta_, arrival);
}

void TurnReader::read_sound(JsonSpan sound, const Arrival& arrival, bool more_follows) {
  Response& answer = turn_.answer;
  const auto [rate, law] = session_.output;
  // Few servers escape a slash or an equals sign, so the text is seldom copied.
  std::string unescaped;
  std::string_view base64 = sound.escaped();
  if (contains(base64, "\\")) base64 = unescaped = sound.text();
  const std::size_t bytes = decoded_size(base64);
  if (bytes == 0) return;
  if (rate == 0) {
    turn_.broken = "the reply's audio is neither 16-bit PCM nor G.711";
    return;
  }

  if (answer.playback.first_sound()) {
    const std::size_t samples = law ? bytes : (bytes + answer.odd_byte) / 2;
    answer.playback.add_length(static_cast<std::int64_t>(samples), rate, arrival);
  } else if (const auto decoded = from_base64(base64); !decoded) {
    turn_.broken = "the reply's audio is not in base64";
  } else if (law) {
    answer.playback.add(audio::from_g711(*decoded, *law), rate, arrival, more_follows);
  } else {
    answer.playback.add_bytes(*decoded, rate, arrival, more_follows);
  }
  answer.odd_byte = (answer.odd_byte + bytes) % 2;
  answer.last_sound = arrival.at;
  if (more_follows || !arrival.stamped)
    answer.largest_slack = std::max(answer.largest_slack, arrival.at - arrival.earliest);
}

void TurnReader::read_close(int code, std::string_view reason) {
  constexpr int normal_closure = 1000;
  if (concluded() || (code == normal_closure && reason.empty())) return;
  Response& answer = turn_.answer;
  answer.facts.error = fmt::format("the server closed the session with code {}{}{}", code,
                                   reason.empty() ? "" : ": ", reason);
  answer.error_event = reason;
  turn_.close_code = code;
  answer.done = true;
}

}  // namespace tokenpace::llm
