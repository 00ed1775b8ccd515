#pragma once
// The chart data that a page holds for each result.
#include <string>
#include <vector>

#include "base/json_writer.h"
#include "results/render/headline.h"

namespace tokenpace::results {

// Members of an open object. `views` has what a page draws of each result, beyond its JSON.
void write_views(JsonWriter& json, const RunSummary& summary,
                 const std::vector<std::string>& labels);
void write_facts(JsonWriter& json, const std::vector<Fact>& facts);

}  // namespace tokenpace::results
