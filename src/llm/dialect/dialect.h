#pragma once
// The interface to each LLM API. Each API has a file that fills in one Dialect; none does I/O.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "llm/dialect/reply.h"
#include "llm/dialect/sse.h"
#include "model/chat.h"
#include "model/target.h"

namespace tokenpace::llm {

struct Dialect {
  std::string_view base;      // where a URL has no path of its own
  std::string_view endpoint;  // under the base
  std::string_view listing;
  std::string_view key_header;         // empty for a bearer token
  bool json_lines = false;             // else server-sent events
  std::vector<bool Quirks::*> quirks;  // those that apply to it, the cheapest to give up first

  std::string (*body)(const Target& target, const Chat& chat) = nullptr;
  // One event's object, or a whole reply that was not streamed.
  void (*read)(Json object, ReplyFacts& facts, Delta& delta) = nullptr;
};

const Dialect& dialect_of(Api api);

// Paths with the URL's query, from a bare host, a base URL or a full endpoint URL.
std::string request_path(const Target& target, bool stream);
std::string listing_path(const Target& target);
std::string path_under_base(const Target& target, std::string_view rest);
Headers request_headers(const Target& target);

// The API that a full endpoint URL implies.
std::optional<Api> api_in_url(const Url& url);
std::optional<std::string> model_in_url(const Url& url);

// Reads one event, or a whole reply that was not streamed, into `facts` and `delta`.
void decode(Api api, const sse::Event& event, ReplyFacts& facts, Delta& delta);

// How the simulator identifies itself: in its list of models, and in the id of each reply.
constexpr std::string_view simulators_owner = "tokenpace-sim", simulators_ids = "chatcmpl-sim-";

struct ListedModel {
  std::string id, owner;
};
std::vector<ListedModel> decode_models(std::string_view body);

// Can this API carry a user's setting, named as in OpenAI's chat API?
bool carries_setting(Api api, std::string_view name);

}  // namespace tokenpace::llm
