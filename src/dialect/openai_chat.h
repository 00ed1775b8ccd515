#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/target.h"
#include "dialect/reply.h"
#include "dialect/sse.h"

// OpenAI's chat completions API, and the ways in which compatible servers differ from it.
namespace tokenpace::openai_chat {

// Paths with the URL's query, from a bare host, a base URL or a full endpoint URL.
std::string chat_path(const Url& url);
std::string models_path(const Url& url);

// The parts of a request that some servers refuse.
struct Options {
  bool include_usage = true;
  bool ignore_eos = true;
  bool modern_cap = false;  // max_completion_tokens in place of max_tokens

  bool operator==(const Options&) const = default;
};

std::string request_body(const Target& target, const Options& options, std::string_view prompt,
                         std::int64_t output_cap);

// Reads one event, or a whole reply that was not streamed, into `facts` and `delta`.
void decode(const sse::Event& event, ReplyFacts& facts, Delta& delta);

struct ListedModel {
  std::string id, owner;
};
std::vector<ListedModel> decode_models(std::string_view body);

}  // namespace tokenpace::openai_chat
