#pragma once
// Says under which stage's name the time of each nested span counts.

#include <cstddef>
#include <span>
#include <vector>

#include "model/stage.h"

namespace tokenpace::results {

// For each stage, its own place or that of one around it. A span such as "POST" says nothing of
// what it was for, so it counts under the stage that sent it, unless that one is only a wrapper of
// calls or tools. So does any plain span inside a call of a model.
std::vector<std::size_t> stage_owners(std::span<const Stage> stages);

}  // namespace tokenpace::results
