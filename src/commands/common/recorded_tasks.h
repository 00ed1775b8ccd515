#pragma once
// Reads the tasks of a stored run for a replay, and the calls that were in none.

#include <vector>

#include "commands/common/stored_runs.h"
#include "loadgen/workload/task_trace.h"

namespace tokenpace::inline commands {

// No call is in two rows. Throws Error.
std::vector<loadgen::TaskRow> recorded_tasks(const StoredRun& stored);

}  // namespace tokenpace::inline commands
