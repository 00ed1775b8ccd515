#pragma once
// What all the calls of a pipeline's turn take of the user's money and quotas.

#include <cstdint>
#include <optional>
#include <vector>

#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::loadgen {

struct StageSize {
  std::int64_t calls = 1;
  Tokens each;
};

enum class Guess : std::uint8_t { likely, most };

// For each stage, in a turn on this input. Every answer is taken to fill its cap.
std::vector<StageSize> turn_size(const BenchmarkSpec& spec, const Chat& input, Guess guess);
// The same as one sum. Its `usd` is at the price of each stage that has one.
Tokens turn_tokens(const BenchmarkSpec& spec, const Chat& input, Guess guess);

// An input of the workload's mean size.
Chat usual_turn(const BenchmarkSpec& spec);

// The most calls that the speech of one turn may take.
std::int64_t speech_calls_of(const BenchmarkSpec& spec);

// Spaces the pipeline's turns so that each stage stays inside its rpm and tpm. Throws Error where
// a quota does not cover a turn a minute.
void keep_stage_quotas(BenchmarkSpec& spec);

}  // namespace tokenpace::loadgen
