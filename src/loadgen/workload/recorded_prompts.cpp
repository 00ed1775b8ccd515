#include "loadgen/workload/recorded_prompts.h"

#include "loadgen/workload/trace_file.h"

namespace tokenpace::loadgen {

std::size_t RecordedPrompts::add(const SharingTree::Prompt& prompt, std::int64_t output_tokens) {
  outputs_.push_back(output_tokens);
  return tree_.add(prompt);
}

void RecordedPrompts::shape(TraceRow& row, std::size_t number) const {
  row.blocks = tree_.blocks_of(number, block_tokens);
  // The length that is asked for is part of a request, so a repeat asks for the same.
  const std::size_t original = tree_.original_of(number);
  if (outputs_[original] > 0) row.output_tokens = outputs_[original];
  row.session = original;
}

}  // namespace tokenpace::loadgen
