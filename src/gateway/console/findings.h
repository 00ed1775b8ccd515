#pragma once

// All that the console shows of one selection. web/src/data.ts describes its JSON.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "gateway/console/address.h"
#include "results/summary/summary.h"

namespace tokenpace::console {

// Gives the JSON of `explain` for these requests, or "null". How many were open at once is
// everyone's traffic, so only some viewers are shown that.
using Explain =
    std::function<std::string(const ResultInfo&, std::span<const Record>, bool shows_load)>;

struct Findings {
  std::string json = "null";
  results::RunSummary latest;  // of its latest requests, and with its latest tasks
  std::vector<Warning> warnings;
  std::int64_t records_scanned = 0;
  bool simulated = false;
};

// Throws Error.
Findings findings_for(const Address& address, const Viewer& viewer, history::Catalog& catalog,
                      history::Scanner& scanner, const Explain& explain);

}  // namespace tokenpace::console
