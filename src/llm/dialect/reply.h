#pragma once
// What a reply says, in terms that are the same for every API.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/billing.h"

namespace tokenpace::llm {

// How a reply that did not fail ended.
enum class Finish : std::uint8_t { stop, length, calls, filtered };

// What one event generated. Its strings are reused from event to event.
struct Delta {
  std::string text, reasoning, tool_call;
  std::string audio;               // the bytes of speech, in an API that sends nothing else
  std::vector<std::string> tools;  // the names of the calls that it begins
  bool media = false;              // sound or an image, whose tokens no text shows

  [[nodiscard]] bool empty() const {
    return text.empty() && reasoning.empty() && tool_call.empty() && !media;
  }
  void begin_call(std::string_view name) {
    tool_call += name;
    if (!name.empty()) tools.emplace_back(name);
  }
  void clear() {
    text.clear();
    reasoning.clear();
    tool_call.clear();
    tools.clear();
    audio.clear();
    media = false;
  }
};

// What the events so far have said about the whole reply. The strings are the server's, unchecked.
struct ReplyFacts {
  std::string id, model, finish_reason;
  std::optional<std::string> error;
  bool end_marker = false;
  bool prompt_blocked = false;  // the error is a refusal of this prompt, sent inside a 200
  bool reasons_unseen = false;  // it announced reasoning, whether or not any text came of it
  bool in_server_tool = false;  // the open block calls a tool that the provider runs itself
  bool call_has_input = false;  // some of the open tool call's input has come
  std::int64_t malformed_events = 0;

  // Input includes cached; output includes reasoning.
  std::optional<std::int64_t> input_tokens, cached_tokens, cache_write_tokens;
  std::optional<std::int64_t> output_tokens, reasoning_tokens;
  std::int64_t discarded_tokens = 0;  // of the output: a prediction that the model rejected
  std::optional<double> queue_ms, prefill_ms, load_ms, decode_ms, cost_usd;
  std::optional<double> input_audio_ms;
  std::optional<std::string> transcript;  // the final one
  Billing billing;
};

}  // namespace tokenpace::llm
