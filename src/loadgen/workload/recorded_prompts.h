#pragma once
// Gives a replay's calls the repeats and shared prefixes that a gateway recorded.

#include <cstdint>
#include <vector>

#include "model/sharing.h"

namespace tokenpace::loadgen {

struct TraceRow;

class RecordedPrompts {
 public:
  static constexpr std::int64_t block_tokens = 16;

  // In the order that they were sent. Returns its number.
  std::size_t add(const SharingTree::Prompt& prompt, std::int64_t output_tokens);
  void shape(TraceRow& row, std::size_t number) const;

 private:
  SharingTree tree_;
  std::vector<std::int64_t> outputs_;
};

}  // namespace tokenpace::loadgen
