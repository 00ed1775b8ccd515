#pragma once
// An incremental decoder for a stream that is one JSON array of objects.

#include <cstddef>
#include <string>
#include <string_view>

#include "llm/dialect/sse.h"

namespace tokenpace::json_array {

// Turns bytes into the array's objects, wherever the input is split. It works as sse::Decoder does,
// with each object as an event's data.
class Decoder {
 public:
  explicit Decoder(std::size_t max_item_bytes) : max_item_bytes_(max_item_bytes) {}

  [[nodiscard]] sse::Step next(std::string_view& input);
  [[nodiscard]] bool has_partial_event() const { return depth_ > 0; }
  // Those since the last whole object, the array's own punctuation included.
  [[nodiscard]] std::size_t pending_bytes() const { return pending_bytes_; }
  [[nodiscard]] bool closed() const { return closed_; }

 private:
  bool ends_item(char c);

  std::size_t max_item_bytes_;
  std::size_t pending_bytes_ = 0, depth_ = 0;
  std::string item_;
  bool in_string_ = false, after_backslash_ = false, closed_ = false;
};

}  // namespace tokenpace::json_array
