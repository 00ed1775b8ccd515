#pragma once
// Translates a client's request to another API. docs/reference/translation.md lists what is kept.

#include <optional>
#include <string>

#include "base/json_span.h"
#include "model/api.h"

namespace tokenpace::translate {

struct Destination {
  Api api = Api::openai_chat;
  std::optional<std::string> model, provider;
  Quirks quirks;
};

struct Translated {
  std::string body;
  std::string refused;  // what could not be carried over, by name; then there is no body
};

Translated translate_request(Api from, const JsonObject& body, const Destination& to);

}  // namespace tokenpace::translate
