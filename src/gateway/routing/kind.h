#pragma once

// The kinds of call whose waits are forecast separately.

#include <cstdint>

#include "model/api.h"
#include "model/sizes.h"

namespace tokenpace::routing {

// The first two generate text.
enum class Kind : std::uint8_t {
  streamed,
  whole,
  embedding,
  rerank,
  transcription,
  speech,
  realtime
};

constexpr Kind kind_of(Operation operation, bool stream) {
  switch (operation) {
    case Operation::embeddings:
      return Kind::embedding;
    case Operation::rerank:
      return Kind::rerank;
    case Operation::transcription:
      return Kind::transcription;
    case Operation::speech:
      return Kind::speech;
    case Operation::realtime:
      return Kind::realtime;
    default:
      return stream ? Kind::streamed : Kind::whole;
  }
}

// Do its records say how long one call of a model takes?
constexpr bool is_forecast(Operation operation) {
  return operation == Operation::generation || kind_of(operation, false) != Kind::whole;
}

constexpr bool is_text(Kind kind) { return kind == Kind::streamed || kind == Kind::whole; }

// Its wait ends with its first output, and more follows.
constexpr bool has_pace(Kind kind) {
  return kind == Kind::streamed || kind == Kind::speech || kind == Kind::realtime;
}

// Its wait may include all the work on a long reply. Some servers send speech only once it is
// whole.
constexpr bool varies(Kind kind) {
  return kind == Kind::whole || kind == Kind::transcription || kind == Kind::speech;
}

// Of a request with a body of that size. An upload counts as 16 kHz PCM at ten tokens a second.
inline std::int64_t estimated_tokens(Kind kind, std::int64_t bytes) {
  constexpr std::int64_t sound_bytes_in_a_token = 3'200;
  return kind == Kind::transcription ? 1 + (bytes / sound_bytes_in_a_token) : tokens_in(bytes);
}

}  // namespace tokenpace::routing
