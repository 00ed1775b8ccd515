#pragma once
// An incremental decoder for newline-delimited JSON.

#include <cstddef>
#include <string>
#include <string_view>

#include "llm/dialect/sse.h"

namespace tokenpace::ndjson {

// Turns bytes into lines of JSON, wherever the input is split. It works as sse::Decoder does, with
// each line as an event's data.
class Decoder {
 public:
  explicit Decoder(std::size_t max_line_bytes) : max_line_bytes_(max_line_bytes) {}

  [[nodiscard]] sse::Step next(std::string_view& input);
  [[nodiscard]] sse::Step finish();
  [[nodiscard]] bool has_partial_event() const { return !delivered_ && !line_.empty(); }
  [[nodiscard]] std::size_t pending_bytes() const { return delivered_ ? 0 : line_.size(); }

 private:
  std::size_t max_line_bytes_;
  std::string line_;
  bool delivered_ = false;
};

}  // namespace tokenpace::ndjson
