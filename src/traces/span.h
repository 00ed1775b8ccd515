#pragma once
// What is kept of one span of an application's trace. It holds no prompt and no answer.

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "model/run.h"

namespace tokenpace::traces {

using TraceId = std::array<std::uint8_t, 16>;
std::string hex_of(const TraceId& id);

enum class Role : std::uint8_t {
  none,
  wrapper,  // around a model call, whose attributes it may repeat
  model,
  embeddings,
  rerank,
  transcription,
  speech,
  tool,
  turn,          // of a voice conversation, which is a task by itself
  conversation,  // the span around those, which is no task
};

// Most spans have none of these.
struct SpanFacts {
  std::string model, response_model, response_id, provider, tool, error_type;
  std::optional<std::int64_t> input_tokens, cached_tokens, output_tokens, reasoning_tokens;
  std::optional<double> cost_usd;
  std::optional<double> first_ms;  // to its first output
  bool first_is_chunk = false;     // which may have held no token
  std::optional<double> turn_ms;   // from the end of the user's speech to the reply's first sound
  std::optional<double> end_of_turn_ms, transcript_ms;  // from the same moment
  std::optional<double> finish_ms;  // to the reply's end, where the span may outlast it
  Tags tags;
};

// The process that made some spans.
struct Resource {
  std::uint64_t clock = 0;  // equal for spans whose times are from one clock
  Tags tags;
};

struct Span {
  TraceId trace{};
  std::uint64_t id = 0, parent = 0;  // 0 is none
  std::string name;
  WallTime start, end;
  Role role = Role::none;
  bool failed = false;
  bool ended = true;
  bool entry = false;           // a request from outside began it, so its parent may never come
  bool tail_sampled = false;    // it was kept for how it went
  std::uint64_t threshold = 0;  // of a sampler: the higher, the fewer traces are kept
  std::uint64_t input = 0;      // a hash that never leaves the process; 0 is unknown
  std::shared_ptr<const Resource> resource;
  std::shared_ptr<const SpanFacts> facts;  // may be null

  [[nodiscard]] bool is_call() const { return role >= Role::model && role <= Role::speech; }
  [[nodiscard]] const SpanFacts& known() const;
};

}  // namespace tokenpace::traces
