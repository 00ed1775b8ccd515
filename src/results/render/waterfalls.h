#pragma once
// The timeline of a task's calls, for the terminal.

#include <span>
#include <string>

#include "base/json_writer.h"
#include "results/render/style.h"
#include "results/summary/waterfall.h"

namespace tokenpace::results {

void write_tasks(JsonWriter& json, std::span<const Waterfall> tasks);

// The slowest of them; nothing where there is none.
std::string render_tasks(std::span<const Waterfall> tasks, const Style& style);

}  // namespace tokenpace::results
