#pragma once
// Explains the wait of turns or tasks: which stage is to blame, and where its time goes.
#include <span>
#include <string>
#include <vector>

#include "commands/explain/explanation.h"

namespace tokenpace::explain {

// The stage with the most time on the critical path, and after it those too close to tell from it.
std::vector<std::string> blame_for_the_mean(const results::StageShares& shares);
// The same for the time that the slowest turns take over the mean. None where they are too few, or
// hardly slower.
std::vector<std::string> blame_for_the_tail(const results::StageShares& shares);

// `focus` is the one of `turns` to explain, and has shares. `others` sent to a stage alone.
void explain_stages(Explanation& found, std::span<const Phase> turns, const Phase& focus,
                    std::span<const Phase> others);

}  // namespace tokenpace::explain
