#pragma once
// Any HTTP service, called as its target says.

#include "llm/dialect/dialect.h"

namespace tokenpace::llm::http_service {

extern const Dialect dialect;

}  // namespace tokenpace::llm::http_service
