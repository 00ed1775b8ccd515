#pragma once
#include <cstdint>
#include <optional>
#include <vector>

namespace tokenpace {

// Finds the number of filler words that a server counts as the wanted number of tokens.
class PromptSizer {
 public:
  explicit PromptSizer(std::int64_t wanted_tokens) : wanted_(wanted_tokens) {}

  // The size to try next; nothing once another try would not help. The first is short, so that it
  // cannot overflow a context that the wanted length fits.
  [[nodiscard]] std::optional<std::int64_t> next_try() const;
  void learn(std::int64_t words, std::int64_t tokens);

  // The best size from what is known, which may be nothing yet.
  [[nodiscard]] std::int64_t words() const;

 private:
  struct Point {
    std::int64_t words, tokens;
  };

  std::int64_t wanted_;
  std::vector<Point> points_;
};

}  // namespace tokenpace
