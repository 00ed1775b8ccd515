#pragma once
// Voice over a WebSocket: OpenAI's Realtime API and Gemini Live. A Dialect's `body` is the message
// that sets a session up, and a Protocol has what else a session needs. Neither does I/O.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "audio/g711.h"
#include "llm/dialect/dialect.h"

namespace tokenpace::llm::realtime {

extern const Dialect openai, gemini_live;

// The values of Target::turn_detection.
constexpr std::string_view server_detection = "server", semantic_detection = "semantic",
                           manual_detection = "manual";

struct SoundFormat {
  int rate = 24'000;              // 0 for a format that cannot be read
  std::optional<audio::Law> law;  // absent for 16-bit PCM

  bool operator==(const SoundFormat&) const = default;
};

constexpr bool is_sample_rate(std::int64_t rate) { return rate >= 4'000 && rate <= 192'000; }

// `usual` is for a type that gives no rate.
SoundFormat format_of_mime_type(std::string_view type, SoundFormat usual = {});

// What the server has said of the session's settings.
struct SessionFacts {
  SoundFormat input, output;
  std::optional<double> silence_ms;  // that its detector waits for
  bool older_shape = false;          // of OpenAI's beta, whose settings are not nested
};

// One message from the server. Several of these can be true of it, and happen in this order.
struct ServerEvent {
  bool greeting = false;  // the session is open, and can be set up
  bool ready = false;     // it has been set up
  bool speech_started = false;
  bool speech_stopped = false;
  std::optional<double> audio_ms;  // where either was, in all the audio that the session was sent
  bool responding = false;         // it begins a response, or is a part of one
  std::string_view response_id;
  std::vector<JsonSpan> sound;  // in base64
  bool interrupted = false;     // the response gave way to more speech
  bool done = false;            // the response has ended
  bool more_may_come = false;   // but the server is still listening, or thinking
  bool has_facts = false;       // the Dialect's `read` would find something in it
};

struct Protocol {
  SoundFormat input;
  bool greets = false;            // the server speaks first
  bool usage_may_follow = false;  // in a message after the one that ends a response
  bool detects_by_meaning = false;
  // The path and query at which a session opens.
  std::string (*path)(const Target& target) = nullptr;
  std::string (*setup)(const Target& target, const Chat& chat,
                       const SessionFacts& session) = nullptr;
  BodyField (*system)(std::string_view text) = nullptr;  // the member of it that instructs
  std::string (*append)(std::string_view base64) = nullptr;
  std::vector<std::string> (*say)(std::string_view text) = nullptr;  // a whole turn, typed
  // What a client sends before and after its speech, where the server is not to detect it.
  std::span<const std::string_view> turn_opening, turn_closing;
  // It copies no sound: the event points into the message.
  void (*scan)(const JsonObject& message, SessionFacts& session, ServerEvent& event) = nullptr;
};

extern const Protocol openai_protocol, gemini_protocol;

inline const Protocol& protocol_of(Api api) {
  return api == Api::gemini_live ? gemini_protocol : openai_protocol;
}

}  // namespace tokenpace::llm::realtime
