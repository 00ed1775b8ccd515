#pragma once
// What prompts share, from hashes that hold none of their text. docs/design/plan.md has the method.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace tokenpace::inline model {

// The lengths in bytes at which a prompt's prefixes are hashed: 64 apart, and later 5% apart.
std::span<const std::int64_t> prefix_lengths();
// Is that hash kept for a prompt of this size? Most are near its end, and never more than 64.
bool keeps_prefix(std::size_t place, std::int64_t prompt_bytes);

// As a record has them: the prompt's size, a colon, and five characters for each hash.
std::string prefix_hashes_text(std::int64_t prompt_bytes, std::span<const std::uint64_t> hashes);

// Give it prompts in the order that they were sent. Each begins as one earlier prompt does, for as
// long as it can, and the rest is its own.
class SharingTree {
 public:
  struct Prompt {
    std::string_view prefix_hashes, request_hash;  // either may be empty
    std::int64_t tokens = 0;
    std::optional<std::int64_t> cached_tokens;
  };
  // The tokens up to `end`, from the end of the part before, were first sent by `owner`.
  struct Part {
    std::size_t owner = 0;
    std::int64_t end = 0;

    bool operator==(const Part&) const = default;
  };

  std::size_t add(const Prompt& prompt);  // returns its number, which counts from 0

  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] std::int64_t shared_tokens(std::size_t prompt) const {
    return nodes_[prompt].shared;
  }
  // The first that was the same whole request, which may be itself.
  [[nodiscard]] std::size_t original_of(std::size_t prompt) const {
    return nodes_[prompt].repeats ? nodes_[prompt].parent : prompt;
  }
  [[nodiscard]] std::vector<Part> parts_of(std::size_t prompt) const;
  // An id for each block of that many tokens. Prompts agree for as long as their ids do.
  [[nodiscard]] std::vector<std::uint64_t> blocks_of(std::size_t prompt,
                                                     std::int64_t block_tokens) const;

 private:
  struct Node {
    std::size_t parent = 0;
    std::int64_t shared = 0, tokens = 0;
    bool repeats = false;
  };
  using Seen = std::unordered_map<std::uint64_t, Part>;

  std::optional<Part> recall(std::uint64_t key);

  std::vector<Node> nodes_;
  Seen recent_, older_;  // what goes unseen for long is forgotten
};

}  // namespace tokenpace::inline model
