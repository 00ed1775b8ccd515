#pragma once

// What the gateway reads in a call that generates no text: the size of its input, by which it is
// priced, and the format of the sound that it asks for.

#include <cstdint>
#include <optional>

#include "base/json_span.h"
#include "gateway/proxy/form_body.h"
#include "model/api.h"
#include "model/record.h"

namespace tokenpace::gateway {

struct CallInput {
  std::optional<std::int64_t> batch_size, characters;
  std::optional<double> audio_ms;
  bool wants_pcm = false, has_words = false;
  std::optional<int> sample_rate;  // where it asks for one
};

CallInput input_of(Operation operation, const JsonObject& body,
                   const std::optional<FormBody>& form);

void add_input(Record& record, const CallInput& input);  // where the reply has not said

}  // namespace tokenpace::gateway
