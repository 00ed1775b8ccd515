#pragma once
// Several results side by side: targets, sweeps, warm against cold, a search for the capacity.
#include <string>

#include "results/render/style.h"
#include "results/summary/capacity.h"
#include "results/summary/summary.h"

namespace tokenpace::results {

constexpr std::string_view overview_alignment = "lrrrrrrl";
std::vector<Row> overview_rows(const RunSummary& summary);  // the first two are its header
std::vector<Row> with_one_header(std::vector<Row> overview);
std::string capacity_sentence(const Capacity& capacity, const RunSummary& summary);

// What all the results share, and then a line for each.
std::string render_sweep_conditions(const RunSummary& summary, const Style& style);
std::string render_overview(const RunSummary& summary, const Style& style);
std::string render_warm_gains(const RunSummary& summary, const Style& style);
std::string render_capacities(const RunSummary& summary, const Style& style);

// One line, for a point that has just ended.
std::string render_point(const ResultSummary& result, const Style& style);

}  // namespace tokenpace::results
