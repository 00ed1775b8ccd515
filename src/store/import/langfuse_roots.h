#pragma once
// Gives Langfuse's traces the roots that they may lack, and finds those that an export cut.

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "traces/span.h"

namespace tokenpace::imports {

// The id of a span that only carries a trace's tags. No observation gets it.
constexpr std::uint64_t trace_itself = 1;

// What an export says beside its observations.
struct LangfuseExport {
  std::map<traces::TraceId, std::string> names;
  std::set<traces::TraceId> whole;  // that came with all their observations
  std::vector<WallTime> cuts;       // where a page is missing
};

// A trace that may lack some of its top observations gets a root that has not ended. Returns how
// many did.
std::int64_t give_roots(std::vector<traces::Span>& spans, const LangfuseExport& known);

}  // namespace tokenpace::imports
