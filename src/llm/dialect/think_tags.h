#pragma once
// Tells reasoning from the answer, where a model sends both as text.

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tokenpace::llm {

// Finds where the visible answer starts in text that may open with <think>…</think>, wherever
// that text is split.
class ThinkTags {
 public:
  struct Finding {
    bool reasoning = false;  // The answer has not begun, whatever earlier text suggested.
    bool answer = false;     // After that, this piece held something that a user would see.
  };

  Finding read(std::string_view text);

 private:
  // `untagged` may still meet a closing tag: some templates put the opening one in the prompt.
  enum class Place : std::uint8_t { start, untagged, thinking, answer };
  Place place_ = Place::start;
  std::size_t opening_matched_ = 0;
  std::size_t closing_matched_ = 0;
};

}  // namespace tokenpace::llm
