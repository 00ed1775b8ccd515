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
  openai_embeddings,
  rerank,
  openai_transcriptions,
  openai_speech,
  openai_realtime,
  gemini_live,
  http,
};
constexpr std::array<std::string_view, 13> names_of(Api /*tag*/) {
  return {"openai-chat",
          "openai-completions",
          "openai-responses",
          "anthropic",
          "gemini",
          "ollama",
          "openai-embeddings",
          "rerank",
          "openai-transcriptions",
          "openai-speech",
          "openai-realtime",
          "gemini-live",
          "http"};
}

// What a record has for its API where it stands for several calls: a pipeline's turn, or a task
// that was put together from its calls.
constexpr std::string_view pipeline_api = "pipeline", task_api = "task";

// What a call does, which decides what can be measured of it.
enum class Operation : std::uint8_t {
  generation,
  embeddings,
  rerank,
  transcription,
  speech,
  realtime,
  service,
  pipeline,
  task,
};

constexpr Operation operation_of(Api api) {
  switch (api) {
    case Api::openai_embeddings:
      return Operation::embeddings;
    case Api::rerank:
      return Operation::rerank;
    case Api::openai_transcriptions:
      return Operation::transcription;
    case Api::openai_speech:
      return Operation::speech;
    case Api::openai_realtime:
    case Api::gemini_live:
      return Operation::realtime;
    case Api::http:
      return Operation::service;
    default:
      return Operation::generation;
  }
}

// From the `api` of a record or a result.
Operation operation_of(std::string_view api);

// The ways in which servers of one API differ over a request. Calibration corrects a wrong guess,
// and so does the gateway.
struct Quirks {
  bool modern_cap = false;  // max_completion_tokens in place of max_tokens
  bool ignore_eos = true;
  bool include_usage = true;
  bool cache_key = true;        // prompt_cache_key, in a warm run
  bool cache_salt = true;       // which keeps a gateway's tenants apart in an engine's cache
  bool cap_of_16 = false;       // no smaller cap is accepted
  bool older_thinking = false;  // a token budget or a switch in place of an effort
  bool past_reasoning = true;   // reasoning_content, in earlier messages
  bool rerank_texts = false;    // "texts" in place of "documents"
  bool streams_transcript = true;
  bool own_voice = false;  // with no voice named, it is left to choose

  // What its model takes. llm/dialect/model_quirks.h has the members of the three sets.
  bool for_a_model = false;  // these have been filled in
  bool no_budget = false;    // an effort, and never a number of tokens
  bool one_of_temperature_and_top_p = false;
  bool tools_need_responses = false;  // with an effort, chat completions refuse them
  std::uint8_t refused_efforts = 0, refused_sampling = 0, refused_while_thinking = 0;

  bool operator==(const Quirks&) const = default;
};

}  // namespace tokenpace::inline model
