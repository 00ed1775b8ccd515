#include "gateway/techniques/prompt_cache/prefix_breaks.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "base/words.h"
#include "model/sizes.h"

namespace tokenpace::gateway::prompt_cache {
namespace {

struct Sentence {
  const prompt::Block* block = nullptr;
  std::string_view text;  // as JSON escapes it
};

std::string_view text_of(const prompt::Block& block) {
  return block.value.is_string() ? block.value.escaped() : block.value.raw();
}

// Splits by content and not by length, so that the boundaries line up again after a change.
std::size_t sentence_length(std::string_view text) {
  for (std::size_t at = 1; at < text.size(); ++at) {
    const char last = text[at - 1];
    if ((text[at] == ' ' && (last == '.' || last == '?' || last == ';')) ||
        (text[at] == 'n' && last == '\\') || (text[at] == ',' && last == '}'))
      return at + 1;
    if (at > 200 && text[at] == ' ' && hash_of(text.substr(at - 8, 8)) % 16 == 0) return at + 1;
  }
  return text.size();
}

std::vector<Sentence> sentences_of(std::span<const prompt::Block> blocks) {
  std::vector<Sentence> found;
  for (const prompt::Block& block : blocks) {
    for (std::string_view rest = block.kind == prompt::Block::Kind::other ? "" : text_of(block);
         !rest.empty() && found.size() < PrefixBreaks::most_sentences;
         rest.remove_prefix(found.back().text.size()))
      found.push_back({&block, rest.substr(0, sentence_length(rest))});
  }
  return found;
}

std::string cause_in(std::string_view sentence) {
  constexpr std::size_t shortest_id = 8;
  std::string shape(sentence.substr(0, 500));
  std::ranges::replace_if(shape, is_digit, '0');
  if (contains_any(shape, {"0:00", "0000-00-00", "0/00/00", "0.00.00"})) return "a time or date";
  for (const std::string_view word : words_of(shape)) {
    if (word.size() >= shortest_id && contains(word, "0")) return "an id or a timestamp";
  }
  return contains(shape, "0") ? "a number" : "text that varies";
}

std::string place_of(const Sentence& sentence) {
  const prompt::Block& block = *sentence.block;
  std::string name = fmt::format("message {}", block.message + 1);
  if (block.role == Role::system)
    name = block.kind == prompt::Block::Kind::tools ? "the tools" : "the system prompt";
  return fmt::format("{}, in the sentence at byte {}", name,
                     sentence.text.data() - text_of(block).data());
}

}  // namespace

std::optional<PrefixBreak> PrefixBreaks::find(std::span<const prompt::Block> blocks,
                                              std::uint64_t seed) {
  const std::vector<Sentence> sentences = sentences_of(blocks);
  Prompt prompt{.seed = seed};
  for (const Sentence& sentence : sentences) prompt.in_order.push_back(hash_of(sentence.text));
  prompt.sorted = prompt.in_order;
  std::ranges::sort(prompt.sorted);

  const std::scoped_lock lock(mutex_);
  const auto shared_with = [&](const Prompt& other) -> std::size_t {
    if (other.seed != seed) return 0;
    return std::ranges::mismatch(prompt.in_order, other.in_order).in1 - prompt.in_order.begin();
  };
  // A cache would have served the longest prefix that any of them shares.
  std::size_t shared = 0;
  for (const Prompt& other : latest_) shared = std::max(shared, shared_with(other));
  std::int64_t lost = 0;
  bool moved = false;
  for (const Prompt& other : latest_) {
    if (other.seed != seed || shared_with(other) != shared || shared == other.in_order.size())
      continue;
    const auto has = [&](std::size_t index) {
      return std::ranges::binary_search(other.sorted, prompt.in_order[index]);
    };
    std::int64_t bytes = 0;
    for (std::size_t i = shared; i < sentences.size(); ++i)
      bytes += has(i) ? std::ssize(sentences[i].text) : 0;
    if (bytes <= lost) continue;
    lost = bytes;
    moved = has(shared);
  }
  if (latest_.size() == most_prompts) latest_.pop_front();
  latest_.push_back(std::move(prompt));
  if (tokens_in(lost) < fewest_lost_tokens) return std::nullopt;
  return PrefixBreak{place_of(sentences[shared]),
                     moved ? "parts that were moved or dropped" : cause_in(sentences[shared].text),
                     tokens_in(lost)};
}

}  // namespace tokenpace::gateway::prompt_cache
