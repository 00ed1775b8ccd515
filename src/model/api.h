#pragma once
// The LLM APIs that tokenpace speaks, and how servers vary within one.

#include <array>
#include <cstdint>
#include <string_view>

namespace tokenpace::inline model {

enum class Api : std::uint8_t {
  openai_chat,
  openai_completions,
  openai_responses,
  anthropic,
  gemini,
  ollama,
};
constexpr std::array<std::string_view, 6> names_of(Api /*tag*/) {
  return {"openai-chat", "openai-completions", "openai-responses", "anthropic", "gemini", "ollama"};
}

// What the record of an embeddings call through the gateway has for its API.
constexpr std::string_view embeddings_api = "openai-embeddings";

// The ways in which servers of one API differ over a request. Calibration corrects a wrong guess,
// and so does the gateway.
struct Quirks {
  bool modern_cap = false;  // max_completion_tokens in place of max_tokens
  bool ignore_eos = true;
  bool include_usage = true;
  bool cache_key = true;        // prompt_cache_key, in a warm run
  bool cap_of_16 = false;       // no smaller cap is accepted
  bool older_thinking = false;  // a token budget or a switch in place of an effort
  bool past_reasoning = true;   // reasoning_content, in earlier messages

  // What its model takes. llm/dialect/model_quirks.h has the members of the three sets.
  bool for_a_model = false;  // these have been filled in
  bool no_budget = false;    // an effort, and never a number of tokens
  bool one_of_temperature_and_top_p = false;
  bool tools_need_responses = false;  // with an effort, chat completions refuse them
  std::uint8_t refused_efforts = 0, refused_sampling = 0, refused_while_thinking = 0;

  bool operator==(const Quirks&) const = default;
};

}  // namespace tokenpace::inline model
