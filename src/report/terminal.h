#pragma once
#include <string>

#include "analysis/summary.h"
#include "core/error.h"
#include "report/style.h"

// A result for people to read. The conditions can be shown before it is measured.
namespace tokenpace {

std::string render_conditions(const Conditions& conditions, const Style& style);
std::string render_findings(const ResultSummary& summary, const Style& style);
std::string render_warnings(const ResultSummary& summary, const Style& style);
// One line for each result, to close a run that has several.
std::string render_overview(const RunSummary& summary, const Style& style);
std::string render_error(const Error& error, const Style& style);

}  // namespace tokenpace
