#pragma once
#include <cstdint>
#include <optional>
#include <string>

// What a reply says, in terms that are the same for every API.
namespace tokenpace {

// What one event generated. Its strings are reused from event to event.
struct Delta {
  std::string text, reasoning, tool_call;

  [[nodiscard]] bool empty() const {
    return text.empty() && reasoning.empty() && tool_call.empty();
  }
  void clear() {
    text.clear();
    reasoning.clear();
    tool_call.clear();
  }
};

// What the events so far have said about the whole reply. The strings are the server's, unchecked.
struct ReplyFacts {
  std::string id, model, finish_reason;
  std::optional<std::string> error;
  bool end_marker = false;
  bool reasons_unseen = false;  // it announced reasoning, whether or not any text came of it
  bool in_server_tool = false;  // the open block calls a tool that the provider runs itself
  std::int64_t malformed_events = 0;

  // Input includes cached; output includes reasoning.
  std::optional<std::int64_t> input_tokens, cached_tokens, cache_write_tokens;
  std::optional<std::int64_t> output_tokens, reasoning_tokens;
  std::optional<double> queue_ms, prefill_ms, load_ms, decode_ms, cost_usd;
};

}  // namespace tokenpace
