#pragma once
// Counts a prompt's tokens.
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "loadgen/runner/benchmark_spec.h"
#include "model/chat.h"

namespace tokenpace::tokens {

struct TokenCount {
  std::int64_t tokens = 0;
  std::optional<std::string> endpoint;  // the path that counted; absent for an estimate
  bool with_template = true;
  std::optional<std::string> why_estimated;
};

// Four bytes a token, and a token for each character of a script with long characters.
TokenCount estimate_tokens(const Chat& chat);

// Through the target's own counting endpoint, which runs no model; else an estimate. Throws Error.
TokenCount count_tokens(loadgen::TargetState& target_state, const Chat& chat,
                        const std::function<bool()>& interrupted);

}  // namespace tokenpace::tokens
