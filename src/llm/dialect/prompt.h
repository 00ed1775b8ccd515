#pragma once

// Scans a request's messages once, for their size and for the hashes that identify a conversation.

#include <cstdint>

#include "base/json_span.h"
#include "model/sizes.h"

namespace tokenpace::gateway {

struct PromptSurvey {
  std::int64_t bytes = 0;  // of the body, with no image or file counting for more than a picture
  // Hashes of all the messages, and of those before the model's last turn. 0 is none.
  std::uint64_t conversation = 0, continues = 0;
};

PromptSurvey survey_prompt(const JsonObject& body, std::uint64_t tenant);

}  // namespace tokenpace::gateway
