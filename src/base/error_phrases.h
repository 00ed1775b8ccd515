#pragma once

// Classifies a server's error message by well-known phrases. Each function takes lower-case text.

#include <string_view>

#include "base/text.h"

namespace tokenpace::inline base {

inline bool about_context(std::string_view message) {
  return contains_any(
      message, {"context length", "context size", "context window", "context holds",
                "context_length", "exceeds the maximum number of tokens", "maximum context",
                "prompt is too long", "input is too long", "prompt too long", "input too long",
                "too many tokens", "max_model_len", "maximum model length", "tokens is too large"});
}

inline bool about_model(std::string_view message) {
  return contains(message, "model") &&
         contains_any(message, {"not exist", "not found", "not_found", "unknown model",
                                "invalid model", "no such model", "valid model",
                                "model is required", "provide a model", "model name"});
}

inline bool about_key(std::string_view message) { return contains(message, "api key"); }

inline bool about_missing_tls(std::string_view message) {
  return contains(message, "https") && contains(message, "plain http");
}

}  // namespace tokenpace::inline base
