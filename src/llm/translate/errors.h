#pragma once
// Writes an error in the shape that a client's SDK turns into its own exception.

#include <string>
#include <string_view>

#include "model/api.h"

namespace tokenpace::translate {

struct Problem {
  int status = 500;
  std::string code;  // "rate_limit_exceeded"
  std::string message;
};

std::string error_body(Api api, const Problem& problem);
std::string error_event(Api api, const Problem& problem);

}  // namespace tokenpace::translate
