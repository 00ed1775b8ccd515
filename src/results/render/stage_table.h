#pragma once
// Each stage's share of a result's wait, as a table.

#include <string>
#include <vector>

#include "results/render/style.h"
#include "results/summary/summary.h"

namespace tokenpace::results {

constexpr std::string_view stage_alignment = "lrrr";

std::vector<Row> stage_rows(const ResultSummary& summary);  // none where it has no stages
std::vector<Row> stage_rows(const StageShares& shares, const Conditions& conditions,
                            const std::string& tail_name);
std::string render_stages(const ResultSummary& summary, const Style& style);

}  // namespace tokenpace::results
