#pragma once
// Translates a client's request to another API. docs/reference/translation.md lists what is kept.

#include <string>

#include "base/json_span.h"
#include "llm/dialect/canonical_request.h"
#include "llm/dialect/model_quirks.h"
#include "llm/translate/tools.h"

namespace tokenpace::translate {

struct Translated {
  std::string body;
  std::string refused;  // what could not be carried over, by name; then there is no body
  std::string fix;
  ToolChanges tool_changes;
  llm::Written written;
};

// Only for a pair that llm::translates(). `stream` is for an API whose body does not say it.
Translated translate_request(Api from, const JsonObject& body, const llm::Destination& to,
                             bool stream = false);

}  // namespace tokenpace::translate
