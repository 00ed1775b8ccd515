#pragma once

// Detects prompts that miss the provider's cache because something near their start changes.

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gateway/prompt/prompt_view.h"

namespace tokenpace::gateway::prompt_cache {

// Where a prompt diverged from an earlier one that it otherwise repeats. It quotes nothing.
struct PrefixBreak {
  std::string place;  // "the system prompt, in the sentence at byte 24"
  std::string cause;  // "a time or date"
  std::int64_t lost_tokens = 0;

  [[nodiscard]] std::string text() const { return place + ": " + cause; }
};

// Compares each prompt with the latest, by hashes of their sentences. Any thread may call it.
class PrefixBreaks {
 public:
  static constexpr std::size_t most_prompts = 32, most_sentences = 1'000;
  static constexpr std::int64_t fewest_lost_tokens = 256;

  // Only prompts of one `seed` are compared.
  std::optional<PrefixBreak> find(std::span<const prompt::Block> blocks, std::uint64_t seed);

 private:
  struct Prompt {
    std::uint64_t seed = 0;
    std::vector<std::uint64_t> in_order, sorted;
  };

  std::mutex mutex_;
  std::deque<Prompt> latest_;
};

}  // namespace tokenpace::gateway::prompt_cache
