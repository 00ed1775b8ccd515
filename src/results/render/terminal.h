#pragma once
// A result for people to read. The conditions can be shown before it is measured.
#include <string>

#include "base/error.h"
#include "results/render/style.h"
#include "results/summary/summary.h"

namespace tokenpace::results {

std::string render_heading(const Conditions& conditions, const Style& style);  // less the limits
std::string render_conditions(const Conditions& conditions, const Style& style);
std::string render_findings(const ResultSummary& summary, const Style& style);
std::string render_warnings(const ResultSummary& summary, const Style& style);
std::string render_error(const Error& error, const Style& style);

// What the tables of one result and of several share.
Color verdict_color(Verdict verdict);
std::string verdict_word(Verdict verdict);
Cell p95_cell(Metric metric, const Distribution& figures);  // with a ~ where it has no bound
std::string rough_tail_note(const std::vector<Row>& rows, const Style& style);  // if any has a ~

}  // namespace tokenpace::results
