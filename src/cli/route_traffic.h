#pragma once
#include <string>
#include <vector>

#include "analysis/comparison.h"
#include "cli/stored_runs.h"
#include "report/style.h"

// A gateway's run as its clients saw it, whichever target answered them.
namespace tokenpace::cli {

// One for each route and kind of call, less the gateway's own. Throws Error.
std::vector<ComparedSide> traffic_by_route(const StoredRun& stored);

// A table of what its techniques saved; nothing where none applied. Throws Error.
std::string render_savings(const StoredRun& stored, const Style& style);

}  // namespace tokenpace::cli
