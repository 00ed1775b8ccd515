#include "sim/prompt.h"

#include <functional>
#include <utility>

#include "base/text.h"

namespace tokenpace::sim {
namespace {

bool is_of_a_word(char c) { return is_letter(c) || static_cast<unsigned char>(c) >= 0x80; }

std::size_t token_length(std::string_view text) {
  const auto run = [&](auto belongs, std::size_t longest) {
    std::size_t length = 1;
    while (length < longest && length < text.size() && belongs(text[length])) ++length;
    return length;
  };
  if (is_of_a_word(text[0])) return run(is_of_a_word, 12);
  return is_digit(text[0]) ? run(is_digit, 3) : 1;
}

}  // namespace

void Prompt::add_token(std::string_view token) {
  hash_ = (hash_ * 0x100000001B3) ^ std::hash<std::string_view>{}(token);
  if (++tokens_ % block_tokens == 0) blocks_.push_back(hash_);
}

void Prompt::add_message(std::string_view role, std::string_view text) {
  for (const std::string_view token : {std::string_view("<"), role, std::string_view(">")}) {
    add_token(token);
  }
  while (!text.empty()) {
    const std::size_t length = token_length(text);
    if (!is_space(text[0])) add_token(text.substr(0, length));
    text.remove_prefix(length);
  }
  add_token("</>");
}

std::int64_t PrefixCache::use(const Prompt& prompt) {
  constexpr std::size_t generation = (std::size_t{1} << 20U) / Prompt::block_tokens;
  if (recent_.size() > generation) older_ = std::exchange(recent_, {});
  std::int64_t cached = 0;
  bool matching = true;
  for (const std::uint64_t block : prompt.blocks()) {
    const bool known = !recent_.insert(block).second;
    matching = matching && (known || older_.contains(block));
    if (matching) cached += Prompt::block_tokens;
  }
  return cached;
}

}  // namespace tokenpace::sim
