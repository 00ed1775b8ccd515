#pragma once
// The simulator's tokenizer and prefix cache.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace tokenpace::sim {

// A prompt as the simulated model sees it. A token is a run of up to 12 letters, up to 3 digits or
// one other character; each message adds 4 for its template.
class Prompt {
 public:
  static constexpr std::int64_t block_tokens = 16;

  // The images come before the text.
  void add_message(std::string_view role, std::string_view text,
                   std::span<const std::string_view> images = {});
  void add_text(std::string_view text);
  // Tokens that are not text, such as those of a sound. `content` tells them from others.
  void add_opaque(std::int64_t tokens, std::string_view content = {});

  [[nodiscard]] std::int64_t tokens() const { return tokens_; }
  // For each whole block, a hash of everything up to its end.
  [[nodiscard]] const std::vector<std::uint64_t>& blocks() const { return blocks_; }
  // For an API that caches only as far as it is told to.
  void cache_only(std::int64_t tokens) {
    cacheable_ = tokens;
    blocks_.resize(tokens / block_tokens);
  }
  [[nodiscard]] std::int64_t cacheable_tokens() const {
    return cacheable_.value_or(tokens_) / block_tokens * block_tokens;
  }
  void forget_blocks() { blocks_ = std::vector<std::uint64_t>(); }

 private:
  void add_token(std::string_view token);

  std::int64_t tokens_ = 0;
  std::optional<std::int64_t> cacheable_;
  std::uint64_t hash_ = 0;
  std::vector<std::uint64_t> blocks_;
};

// Remembers the most recent prefixes, at least a million tokens of them.
class PrefixCache {
 public:
  // The tokens of the prompt that were cached. All of it is afterwards.
  std::int64_t use(const Prompt& prompt);

 private:
  std::unordered_set<std::uint64_t> recent_, older_;
};

}  // namespace tokenpace::sim
