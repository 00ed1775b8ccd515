#pragma once
// Explains some of a gateway's requests, for its console.
#include <span>
#include <string>

#include "model/record.h"
#include "model/run.h"

namespace tokenpace::explain {

// The JSON of `explain` without its results, or "null" where none of them succeeded.
std::string explain_live_traffic(const ResultInfo& info, std::span<const Record> records,
                                 bool shows_load);

}  // namespace tokenpace::explain
