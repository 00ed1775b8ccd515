#pragma once
// The timeline of a task's calls, for the terminal.

#include <span>
#include <string>

#include "results/render/style.h"
#include "results/summary/waterfall.h"

namespace tokenpace::results {

// The slowest of them; nothing where there is none.
std::string render_tasks(std::span<const Waterfall> tasks, const Style& style);

}  // namespace tokenpace::results
