#pragma once
// A run's summary as JSON.
#include <string>

#include "base/json_writer.h"
#include "results/summary/summary.h"

namespace tokenpace::results {

// One line of JSON; docs/reference/output.md lists its fields.
std::string render_json(const RunSummary& summary);
void write_tasks(JsonWriter& json, std::span<const Waterfall> tasks);  // into an open object

}  // namespace tokenpace::results
