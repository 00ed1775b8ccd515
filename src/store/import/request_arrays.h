#pragma once
// The parallel arrays, in seconds, that the benchmarks of vLLM and SGLang both write.

#include <optional>
#include <vector>

#include "store/import/foreign.h"

namespace tokenpace::imports {

struct ListedRequest {
  Record record;
  std::vector<double> gaps_ms;
  std::optional<double> start_ms;  // on a clock with no date
  std::optional<double> queue_ms;
};

// None where the document is only a summary. Throws Error.
std::vector<ListedRequest> listed_requests(Json document, const loadgen::RowReader& rows);

}  // namespace tokenpace::imports
