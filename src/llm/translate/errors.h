#pragma once
// Writes an error in the shape that a client's SDK turns into its own exception.

#include "llm/dialect/dialect.h"

namespace tokenpace::translate {

using llm::Problem;

}  // namespace tokenpace::translate
