#pragma once
#include <string>

#include "analysis/summary.h"
#include "report/style.h"

// Several results side by side: targets, sweeps, warm against cold, a search for the capacity.
namespace tokenpace {

// What sets each result apart from the run's others, such as "sim/fast, 8 at a time, 2,000 in".
std::vector<std::string> labels_of(const RunSummary& summary);

// Is a line for each result enough, as for a sweep? Targets that differ in nothing else get a page
// each.
bool is_sweep(const RunSummary& summary);

// What all the results share, and then a line for each.
std::string render_sweep_conditions(const RunSummary& summary, const Style& style);
std::string render_overview(const RunSummary& summary, const Style& style);
std::string render_warm_gains(const RunSummary& summary, const Style& style);
std::string render_capacities(const RunSummary& summary, const Style& style);

// Each kind once, with the results that it is about.
std::string render_sweep_warnings(const RunSummary& summary, const Style& style);

// One line, for a point that has just ended.
std::string render_point(const ResultSummary& result, const Style& style);

}  // namespace tokenpace
