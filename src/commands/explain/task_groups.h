#pragma once
// Explains the tasks of stored runs: each kind by itself, and each group of --by within a kind.
#include <cstdint>
#include <string>
#include <vector>

#include "commands/common/stored_runs.h"
#include "commands/explain/explanation.h"
#include "results/summary/summary.h"

namespace tokenpace::explain {

struct TaskGroups {
  // Its results are those of `explained`, in that order. Where that is empty, it has them all.
  results::RunSummary summary;
  std::vector<Explanation> explained;  // those that matter most first
  std::vector<OtherGroup> others;
};

// Were any of the chosen results made from the tasks in traces?
bool has_traced_tasks(const std::vector<StoredRun>& runs);
// Were most of a gateway's calls only steps on the way to what a user waited for?
bool most_calls_are_steps(const std::vector<StoredRun>& runs);

// Throws Error.
TaskGroups explain_task_groups(std::vector<StoredRun> runs,
                               results::RunSummary::Selection selection, double percent);

}  // namespace tokenpace::explain
