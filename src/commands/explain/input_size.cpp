#include "commands/explain/input_size.h"

#include <cmath>

#include "base/units.h"

namespace tokenpace::explain {

std::string_view input_unit(Operation operation) {
  switch (operation) {
    case Operation::rerank:
      return "document";
    case Operation::transcription:
      return "ms of audio";
    case Operation::speech:
      return "character";
    case Operation::realtime:
    case Operation::service:
      return "";
    default:
      return "token";
  }
}

std::string describe_input(Operation operation, double size) {
  return operation == Operation::transcription
             ? format_ms(size) + " of audio"
             : count_of(std::llround(size), input_unit(operation));
}

}  // namespace tokenpace::explain
