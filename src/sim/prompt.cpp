#include "sim/prompt.h"

#include <functional>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "sim/image.h"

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

void Prompt::add_message(std::string_view role, std::string_view text,
                         std::span<const std::string_view> images) {
  for (const std::string_view token : {std::string_view("<"), role, std::string_view(">")}) {
    add_token(token);
  }
  for (const std::string_view image : images) add_opaque(image_tokens(image), image);
  add_text(text);
  add_token("</>");
}

void Prompt::add_opaque(std::int64_t tokens, std::string_view content) {
  hash_ = hash_of(content, hash_);
  for (std::int64_t token = 0; token < tokens; ++token) add_token({});
}

void Prompt::add_text(std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = token_length(text);
    if (!is_space(text[0])) add_token(text.substr(0, length));
    text.remove_prefix(length);
  }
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
