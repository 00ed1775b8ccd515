#pragma once
// The measure of input that each kind of call's time grows with.
#include <optional>
#include <string>
#include <string_view>

#include "model/api.h"

namespace tokenpace::explain {

// "token", "document", "character" or "ms of audio". Empty for a call that has none.
std::string_view input_unit(Operation operation);
std::string describe_input(Operation operation, double size);  // "500 tokens", "2.00 s of audio"

// Of a record or a stage, or 0 where it is unknown.
double input_size_of(const auto& call, Operation operation) {
  switch (operation) {
    case Operation::rerank:
      return static_cast<double>(call.batch_size.value_or(0));
    case Operation::transcription:
      return call.input_audio_ms.value_or(0);
    case Operation::speech:
      return static_cast<double>(call.input_characters.value_or(0));
    default:
      return input_unit(operation).empty() ? 0 : static_cast<double>(call.input_tokens.value_or(0));
  }
}

}  // namespace tokenpace::explain
