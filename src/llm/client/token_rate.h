#pragma once
// How many tokens a stream's events held, and how fast they came. A server counts tokens only in
// total, so the events' text has to say which of them fall between the first event and the last.

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/clock.h"

namespace tokenpace::llm {

// No model generates this fast: tokens closer together were held back and released at once.
constexpr Duration shortest_real_gap = 100us;

// Estimates of some events' token count, made without the model's tokenizer.
struct TextSize {
  std::int64_t bytes = 0;
  std::int64_t likely = 0;      // tokens: about one a word, and at least one an event
  std::int64_t most = 0;        // tokens, if the server sends each as it is made
  std::int64_t lone_words = 0;  // events that are one word and its space

  static TextSize of(std::string_view text);
  TextSize& operator+=(const TextSize& other);
};

class TokenRate {
 public:
  void add(const TextSize& size, Instant at);
  // An event with no text. It may stand for a special token, or for part of a character.
  void add_blank(Instant at);
  // The server has said why generation ended, so no later event stands for a token.
  void finish() { finished_ = true; }

  struct Finding {
    std::int64_t tokens = 0;  // from the first event with text to the last
    std::optional<double> tpot_ms;
  };
  // `counted` is the server's count, which may include tokens that it never sent.
  [[nodiscard]] Finding find(std::optional<std::int64_t> counted) const;

  [[nodiscard]] const TextSize& size() const { return size_; }
  [[nodiscard]] bool empty() const { return events_ == 0; }

 private:
  [[nodiscard]] bool token_by_token() const { return 2 * size_.lone_words > events_; }
  [[nodiscard]] std::optional<std::int64_t> timed_part(std::int64_t counted) const;
  [[nodiscard]] std::int64_t opening_tokens(std::int64_t tokens) const;

  TextSize size_;
  std::int64_t events_ = 0;
  // The events that came with the first. They were generated before the clock could see it.
  struct Opening {
    std::int64_t events = 0, likely = 0;
    Instant at;
  } opening_;
  Instant first_, last_, ended_;
  std::int64_t blanks_before_ = 0, blanks_between_ = 0, blanks_since_ = 0;
  bool finished_ = false;
};

}  // namespace tokenpace::llm
