#include "gateway/techniques/complexity/complexity.h"

#include <algorithm>

#include "base/text.h"
#include "base/words.h"

namespace tokenpace::gateway::complexity {
namespace {

constexpr std::size_t most_turns = 16, longest_simple = 400;

bool is_hard(std::string_view question) {
  if (question.size() > longest_simple || std::ranges::count(question, '?') > 2 ||
      std::ranges::count(question, '\n') > 4 ||
      contains_any(question, {"`", "{", "()", "=", "^", "\\"}))
    return true;
  // The words below are English.
  if (std::ranges::count_if(question, [](unsigned char c) { return c >= 0x80; }) * 4 >
      std::ssize(question))
    return true;
  const std::string text = lower(question);
  int numbers = 0;
  for (const std::string_view word : words_of(text)) {
    numbers += is_digit(word[0]) ? 1 : 0;
    if (word.size() > 2 &&
        is_listed(
            word,
            " algorithm analyse analysis analyze architecture bug calculate code compare "
            "compute critique debug derivative derive design diagnose equation essay estimate "
            "evaluate explain function implement integral javascript justify legal optimise "
            "optimize plan probability proof prove python reason refactor regex script solve "
            "sql step strategy theorem trade tradeoffs why "))
      return true;
  }
  return numbers > 1;
}

}  // namespace

double hardness_of(std::span<const prompt::Block> blocks, const Router* router) {
  double hardness = 0;
  std::size_t turns = 0;
  for (const prompt::Block& block : blocks) {
    if (block.kind != prompt::Block::Kind::text &&
        (block.kind != prompt::Block::Kind::other || block.role == Role::user))
      return 1;
    if (!block.is_users_text()) continue;
    if (++turns > most_turns) return 1;
    const std::string question = block.value.text();
    if (router == nullptr && is_hard(question)) return 1;
    if (router != nullptr) hardness = std::max(hardness, router->hardness_of(question));
  }
  return turns == 0 ? 1 : hardness;
}

}  // namespace tokenpace::gateway::complexity
