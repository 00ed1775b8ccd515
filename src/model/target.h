#pragma once
// A target: an endpoint with its model, credentials and limits.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/headers.h"
#include "base/url.h"
#include "model/api.h"
#include "model/chat.h"
#include "model/price.h"

namespace tokenpace::inline model {

class KeyCommand;

// The user's allowance at a provider.
struct RateLimits {
  std::optional<std::int64_t> rpm, tpm;
};

// How to call a service that is no model, such as a vector database.
struct HttpService {
  std::string method = "POST";
  std::string body;    // with placeholders for what the last stage gave
  std::string output;  // a JSON pointer to what the next stage gets
};

// An endpoint, and what every request to it carries.
struct Target {
  std::string name;  // safe to show and store: it holds no credentials
  Url url;
  Api api = Api::openai_chat;
  Quirks quirks;
  std::optional<std::string> provider, model, region;
  std::optional<std::string> reasoning;  // an effort, such as "low"
  Headers headers;
  std::vector<BodyField> extra_body;
  std::vector<std::string> secrets;         // removed from whatever the server says back
  bool has_default_key = false;             // from TOKENPACE_API_KEY, which nobody named
  std::shared_ptr<KeyCommand> key_command;  // null unless a command gives its key

  std::optional<std::string> voice;
  std::optional<int> sample_rate;  // of its speech as raw samples, which are then asked for
  std::optional<std::string> turn_detection;  // how a realtime server learns that a turn has ended
  std::optional<double> turn_silence_ms;
  std::optional<HttpService> service;  // for Api::http

  bool hosted = false;  // someone may send a bill
  std::optional<Price> price;
  std::optional<double> quality;
  RateLimits limits;
  std::optional<std::int64_t> least_cached_prefix;  // shorter ones are never cached
};

// The most that the extra body can add to a prompt.
std::int64_t extra_body_bytes(const Target& target);

// A URL less its user, password and query.
std::string without_credentials(std::string_view text);

// These throw Error, and never put a credential in its message.
Target target_from_url(std::string_view text);
// With no `header`, the key goes as a bearer token.
void add_api_key(Target& target, std::string_view key, std::string_view header = {});
void add_header(Target& target, std::string_view line);  // "Name: value"
void add_body_field(Target& target, BodyField field);

// Keeps a URL's user and password out of whatever is shown or stored.
void add_credentials_as_secrets(Target& target, const Url& url);

// A label of the user's that will be stored and shown. Throws Error unless it is plain text.
std::string checked_label(std::string_view name, const std::string& text);

}  // namespace tokenpace::inline model
