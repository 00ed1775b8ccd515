#pragma once
// What the attributes of each tracing convention mean. docs/reference/traces.md lists them.

#include <cstdint>
#include <optional>
#include <string_view>

#include "traces/span.h"

namespace tokenpace::traces {

enum class Fact : std::uint8_t {
  role,  // see role_named()
  model,
  response_model,
  response_id,
  provider,
  tool,
  input_tokens,
  cached_tokens,
  cache_write_tokens,
  output_tokens,
  reasoning_tokens,
  usage,  // a JSON object of those counts
  cost,
  first_token,
  first_chunk,
  first_token_at,  // a date
  finish,
  turn,
  end_of_turn,
  transcript,
  input,
  error_type,
  http_status,
  tail_sampled,
  tag,
};

struct Meaning {
  std::string_view attribute;
  Fact fact;
  double ms = 1;            // in one unit of a time
  std::string_view name;    // of a tag
  bool names_tell = false;  // a span with it has the role that its name gives
};

const Meaning* meaning_of(std::string_view attribute);  // null for any other
Role role_named(std::string_view value);
Role role_of_span(std::string_view name);
bool marks_first_chunk(std::string_view event);
bool marks_first_sound(std::string_view span);  // by its start

// Pipecat passes on each provider's own count of input tokens.
bool counts_cache_apart(std::string_view provider);

// May it hold a prompt, an answer or a document?
bool holds_content(std::string_view attribute);

}  // namespace tokenpace::traces
