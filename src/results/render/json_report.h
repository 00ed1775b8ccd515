#pragma once
// A run's summary as JSON.
#include <string>

#include "results/summary/summary.h"

namespace tokenpace::results {

// One line of JSON; docs/reference/output.md lists its fields.
std::string render_json(const RunSummary& summary);

}  // namespace tokenpace::results
