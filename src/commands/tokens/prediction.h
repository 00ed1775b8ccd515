#pragma once
// Predicts a prompt's latency from a target's stored requests.
#include <optional>
#include <span>
#include <string>

#include "commands/explain/waits.h"

namespace tokenpace::tokens {

// Typical times for one request with a cold cache, from a target's stored requests.
struct Prediction {
  std::optional<double> ttft_ms, ttfo_ms, total_ms;
  std::int64_t requests = 0, reasoning_tokens = 0;
  std::optional<std::string> caveat;
};

Prediction predict(std::span<const explain::Phase> phases, double input_tokens,
                   double output_tokens);

}  // namespace tokenpace::tokens
