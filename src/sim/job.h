#pragma once
// Parses a request to the simulator, and decides its answer and its faults.

#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "base/headers.h"
#include "base/json.h"
#include "base/random.h"
#include "base/value.h"
#include "sim/prompt.h"
#include "sim/settings.h"
#include "sim/speech.h"

namespace tokenpace::sim {

struct WireFormat;

// The faults that strike one request.
class Faults {
 public:
  Faults() = default;
  Faults(const Settings& settings, Random& random);

  [[nodiscard]] bool has(Fault fault) const { return set_[static_cast<std::size_t>(fault)]; }
  [[nodiscard]] bool ends_in_error() const {
    return has(Fault::error_first) || has(Fault::error_midway);
  }
  // For a turn on a WebSocket, which those faults refuse when it is opened.
  [[nodiscard]] Faults less_refusals() const;

 private:
  std::bitset<names_of(Fault{}).size()> set_;
};

struct Refusal {
  int status = 400;
  std::string code, message;
};

// A request that the simulated model will answer, and what the answer will hold.
struct Job {
  const WireFormat* format = nullptr;
  std::string id;
  Headers headers;   // of the reply
  std::string tool;  // the one that it calls, if any
  Prompt prompt;
  Faults faults;
  bool stream = false;
  bool include_usage = false;
  bool capped = false;
  std::int64_t quota_tokens = 0;  // the input and the cap
  std::int64_t reasoning_tokens = 0;
  std::int64_t output_tokens = 0;  // reasoning included

  std::string_view content_type;  // where it is neither JSON nor events
  std::string encoding;           // the response_format of speech or a transcript
  std::string prepared;           // a reply that is known from the start
  std::optional<Speech> speech;   // its chunks are sent in place of tokens
  Duration reading{};             // a wait that adds to the prefill
  std::int64_t heard_ms = 0;      // of audio in the input

  std::string lane;                   // a stream_id, on a WebSocket
  std::optional<Arrival> speech_end;  // of the last sample of speech that it answers
  std::optional<Instant> opened_at;   // of its WebSocket
  bool with_transcript = false;
};

// What a request's path says.
struct RequestPath {
  const WireFormat* format = nullptr;
  std::optional<std::string> model;  // where the path has these two
  bool streams = false;
};

Json parse_request(std::string_view body);  // valid until the thread's next

Refusal invalid(std::string message);
std::optional<Refusal> refuse_model(std::string_view model, const Settings& settings);
std::optional<Refusal> refuse_by_fault(const Faults& faults);
std::optional<Refusal> refuse_over_context(const Job& job, const Settings& settings);

// The model obeys a prompt that ends "… 75 words.", at four tokens to three words.
std::optional<std::int64_t> length_asked_for(std::string_view text);
// What the faults leave of an answer of so many tokens or chunks.
std::int64_t answer_length(std::int64_t usual, const Faults& faults);

// The input tokens of a request's body.
std::int64_t count_tokens(const WireFormat& format, std::string_view body);

std::variant<Job, Refusal> read_job(const RequestPath& asked, std::string_view body,
                                    const Settings& settings, const Faults& faults);

}  // namespace tokenpace::sim
