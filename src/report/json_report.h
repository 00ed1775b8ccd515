#pragma once
#include <string>

#include "analysis/summary.h"

namespace tokenpace {

// One line of JSON; docs/reference/output.md lists its fields.
std::string render_json(const RunSummary& summary);

}  // namespace tokenpace
