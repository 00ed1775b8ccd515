#pragma once
// The remedies for a turn's wait, each with what it would take off the critical path.
#include <span>
#include <string_view>
#include <vector>

#include "commands/explain/explanation.h"
#include "commands/explain/stage_waits.h"

namespace tokenpace::explain {

// The stage in which a realtime server finds that the caller has finished. Empty if there is none.
std::string_view detecting_stage(const Explanation& found);

// `calls` explains the calls of each stage that could be split, as if it were a target.
std::vector<Advice> advise_on_stages(const Explanation& found, std::span<const Turn> turns,
                                     std::span<const Explanation> calls);

}  // namespace tokenpace::explain
