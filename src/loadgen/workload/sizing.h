#pragma once
// Learns how many filler words a server counts as a given number of tokens.

#include <cstdint>
#include <map>
#include <optional>

namespace tokenpace::loadgen {

class PromptSizer {
 public:
  // The size to try next; nothing once another try would not help. The first is short, so that it
  // cannot overflow a context that the wanted length fits.
  [[nodiscard]] std::optional<std::int64_t> next_try(std::int64_t wanted_tokens) const;
  void learn(std::int64_t words, std::int64_t tokens) { tokens_by_words_[words] = tokens; }

  // The best size from what is known, which may be nothing yet.
  [[nodiscard]] std::int64_t words_for(std::int64_t tokens) const;
  [[nodiscard]] std::int64_t tokens_for(std::int64_t words) const;
  [[nodiscard]] double tokens_per_word() const;
  [[nodiscard]] bool calibrated() const { return tokens_by_words_.size() > 1; }

 private:
  [[nodiscard]] double slope() const;

  std::map<std::int64_t, std::int64_t> tokens_by_words_;
};

}  // namespace tokenpace::loadgen
