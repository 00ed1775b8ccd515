#pragma once

// What a record keeps of the input of a call that generates no text: its size, by which it is
// priced.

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
};

CallInput input_of(Operation operation, const JsonObject& body,
                   const std::optional<FormBody>& form);

void add_input(Record& record, const CallInput& input);  // where the reply has not said

}  // namespace tokenpace::gateway
