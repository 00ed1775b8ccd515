#include "workload/sizing.h"

#include <algorithm>
#include <cmath>

namespace tokenpace {
namespace {

constexpr std::int64_t usual_overhead = 24;  // the salt, the instruction and a chat template
constexpr std::int64_t first_try_words = 16;
constexpr std::int64_t longest_second_try = 1'000;
constexpr std::size_t most_tries = 4;

}  // namespace

void PromptSizer::learn(std::int64_t words, std::int64_t tokens) {
  points_.push_back({.words = words, .tokens = tokens});
}

std::int64_t PromptSizer::words() const {
  if (points_.empty()) return std::max<std::int64_t>(wanted_ - usual_overhead, 0);
  const Point& first = points_.front();
  const Point& last = points_.back();
  double tokens_per_word = 1;
  if (last.words > first.words) {
    tokens_per_word = static_cast<double>(last.tokens - first.tokens) /
                      static_cast<double>(last.words - first.words);
  }
  // A count that does not grow with the prompt is made up, or the server cuts prompts short.
  constexpr double fewest_tokens_per_word = 0.5;
  if (tokens_per_word < fewest_tokens_per_word)
    return std::max(last.words, wanted_ - usual_overhead);
  const auto more = std::llround(static_cast<double>(wanted_ - last.tokens) / tokens_per_word);
  return std::max<std::int64_t>(last.words + more, 0);
}

std::optional<std::int64_t> PromptSizer::next_try() const {
  const std::int64_t best = words();
  if (points_.empty()) return std::min(best, first_try_words);
  const Point& last = points_.back();
  if (points_.size() >= most_tries || std::abs(best - last.words) * 100 <= wanted_) return {};
  // A long prompt is worth a cheap look at the slope first.
  if (points_.size() == 1 && best > 2 * longest_second_try) return longest_second_try;
  return best;
}

}  // namespace tokenpace
