#include "model/sharing.h"

#include <algorithm>
#include <cmath>

#include "base/hash.h"
#include "base/random.h"
#include "base/units.h"

namespace tokenpace::inline model {
namespace {

constexpr std::size_t characters_for_a_hash = 5;

struct Mark {
  std::uint64_t key = 0;
  std::int64_t tokens = 0;
};

// Tokens are taken to be spread evenly over the bytes.
std::vector<Mark> marks_in(std::string_view text, std::int64_t tokens) {
  const std::size_t colon = text.find(':');
  const auto bytes = parse_as<std::int64_t>(text.substr(0, colon));
  std::vector<Mark> marks;
  if (colon == std::string_view::npos || !(bytes > 0)) return marks;
  text.remove_prefix(colon + 1);
  const std::span<const std::int64_t> lengths = prefix_lengths();
  for (std::size_t place = 0; place < lengths.size() && text.size() >= characters_for_a_hash;
       ++place) {
    if (!keeps_prefix(place, *bytes)) continue;
    const double share = static_cast<double>(lengths[place]) / static_cast<double>(*bytes);
    marks.push_back({hash_of(text.substr(0, characters_for_a_hash), place),
                     std::llround(share * static_cast<double>(tokens))});
    text.remove_prefix(characters_for_a_hash);
  }
  return marks;
}

}  // namespace

std::span<const std::int64_t> prefix_lengths() {
  static const std::vector<std::int64_t> lengths = [] {
    std::vector<std::int64_t> all{64};
    while (all.back() < std::int64_t{64} << 20U)
      all.push_back(all.back() + std::max<std::int64_t>(64, all.back() / 20));
    return all;
  }();
  return lengths;
}

bool keeps_prefix(std::size_t place, std::int64_t prompt_bytes) {
  const std::int64_t length = prefix_lengths()[place];
  return length <= prompt_bytes && (4 * length >= prompt_bytes || place % 12 == 0 ||
                                    (16 * length >= prompt_bytes && place % 3 == 0));
}

std::string prefix_hashes_text(std::int64_t prompt_bytes, std::span<const std::uint64_t> hashes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string text = std::to_string(prompt_bytes) + ':';
  std::size_t end = text.size();
  text.resize(end + (characters_for_a_hash * hashes.size()));
  for (std::uint64_t hash : hashes) {
    for (std::size_t i = 0; i < characters_for_a_hash; ++i, hash /= digits.size())
      text[end++] = digits[hash % digits.size()];
  }
  return text;
}

std::optional<SharingTree::Part> SharingTree::recall(std::uint64_t key) {
  if (const auto found = recent_.find(key); found != recent_.end()) return found->second;
  const auto found = older_.find(key);
  if (found == older_.end()) return std::nullopt;
  return recent_[key] = found->second;
}

std::size_t SharingTree::add(const Prompt& prompt) {
  constexpr std::size_t most_recent = 1'000'000;
  if (recent_.size() > most_recent) older_ = std::exchange(recent_, {});
  const std::size_t number = nodes_.size();
  Node node{.tokens = prompt.tokens};
  const std::uint64_t whole = hash_of(prompt.request_hash, UINT64_MAX);
  if (const auto original = prompt.request_hash.empty() ? std::nullopt : recall(whole)) {
    nodes_.push_back({original->owner, std::min(original->end, node.tokens), node.tokens, true});
    return number;
  }
  const std::vector<Mark> marks = marks_in(prompt.prefix_hashes, prompt.tokens);
  std::size_t matched = marks.size();
  for (; matched > 0; --matched) {
    const std::optional<Part> earlier = recall(marks[matched - 1].key);
    if (!earlier) continue;
    // What they share ends somewhere before the next hash. A server's own count says where.
    const std::int64_t cached = prompt.cached_tokens.value_or(0);
    const bool is_near = cached > 0 && std::abs(cached - earlier->end) <= 48 + (earlier->end / 6);
    node.parent = earlier->owner;
    node.shared =
        std::min({is_near ? cached : earlier->end, node.tokens, nodes_[node.parent].tokens});
    break;
  }
  for (std::size_t i = 0; i < marks.size(); ++i)
    recent_.try_emplace(
        marks[i].key,
        Part{number, i < matched ? std::min(marks[i].tokens, node.shared) : marks[i].tokens});
  if (!prompt.request_hash.empty()) recent_[whole] = {number, node.tokens};
  nodes_.push_back(node);
  return number;
}

std::vector<SharingTree::Part> SharingTree::parts_of(std::size_t prompt) const {
  std::vector<Part> parts;
  for (std::int64_t end = nodes_[prompt].tokens; end > 0; prompt = nodes_[prompt].parent) {
    if (end > nodes_[prompt].shared) parts.push_back({prompt, end});
    end = std::min(end, nodes_[prompt].shared);
  }
  std::ranges::reverse(parts);
  return parts;
}

std::vector<std::uint64_t> SharingTree::blocks_of(std::size_t prompt,
                                                  std::int64_t block_tokens) const {
  std::vector<std::uint64_t> blocks;
  const std::vector<Part> parts = parts_of(prompt);
  for (const Part& part : parts) {
    const std::int64_t rounding = &part == &parts.back() ? block_tokens - 1 : block_tokens / 2;
    blocks.resize((part.end + rounding) / block_tokens, Random(part.owner).next());
  }
  return blocks;
}

}  // namespace tokenpace::inline model
