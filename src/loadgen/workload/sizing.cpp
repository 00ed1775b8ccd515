#include "loadgen/workload/sizing.h"

#include <algorithm>
#include <cmath>

namespace tokenpace::loadgen {
namespace {

constexpr std::int64_t usual_overhead = 24;  // the salt, the instruction and a chat template
constexpr std::int64_t first_try_words = 16;
constexpr std::int64_t longest_second_try = 1'000;
// A count that grows more slowly than this is made up, or the server cuts prompts short.
constexpr double fewest_tokens_per_word = 0.5;

}  // namespace

double PromptSizer::slope() const {
  if (!calibrated()) return 1;
  const auto& [few_words, few_tokens] = *tokens_by_words_.begin();
  const auto& [words, tokens] = *tokens_by_words_.rbegin();
  return static_cast<double>(tokens - few_tokens) / static_cast<double>(words - few_words);
}

double PromptSizer::tokens_per_word() const {
  return slope() < fewest_tokens_per_word ? 1 : slope();
}

std::int64_t PromptSizer::words_for(std::int64_t tokens) const {
  if (tokens_by_words_.empty() || slope() < fewest_tokens_per_word) {
    return std::max<std::int64_t>(tokens - usual_overhead, 0);
  }
  const auto& [words, counted] = *std::ranges::min_element(
      tokens_by_words_, {}, [&](const auto& point) { return std::abs(point.second - tokens); });
  return std::max<std::int64_t>(
      words + std::llround(static_cast<double>(tokens - counted) / slope()), 0);
}

std::int64_t PromptSizer::tokens_for(std::int64_t words) const {
  if (tokens_by_words_.empty()) return words + usual_overhead;
  const auto& [tried, counted] = *tokens_by_words_.begin();
  return counted + std::llround(static_cast<double>(words - tried) * tokens_per_word());
}

std::optional<std::int64_t> PromptSizer::next_try(std::int64_t wanted_tokens) const {
  const std::int64_t best = words_for(wanted_tokens);
  if (tokens_by_words_.empty()) return std::min(best, first_try_words);
  const bool near_a_try = std::ranges::any_of(tokens_by_words_, [&](const auto& point) {
    return std::abs(best - point.first) * 100 <= wanted_tokens;
  });
  if (near_a_try) return std::nullopt;
  // A long prompt is worth a cheap look at the slope first.
  const bool slope_known = tokens_by_words_.rbegin()->first >= longest_second_try / 4;
  return !slope_known && best > 2 * longest_second_try ? longest_second_try : best;
}

}  // namespace tokenpace::loadgen
