#pragma once
// The remedies for what task_patterns.h finds, each with how often it happens and what it costs.
#include <span>
#include <vector>

#include "commands/explain/explanation.h"
#include "commands/explain/stage_waits.h"

namespace tokenpace::explain {

// Those that cost enough to matter. `calls` is as for advise_on_stages().
std::vector<Advice> advise_on_tasks(const Explanation& found, std::span<const Turn> tasks,
                                    std::span<const Explanation> calls);

}  // namespace tokenpace::explain
