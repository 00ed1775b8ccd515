#pragma once
// A report as a table, for a terminal, a comment or a spreadsheet.
#include <string>

#include "results/render/style.h"
#include "results/summary/summary.h"

namespace tokenpace::results {

std::string render_selection(const RunSummary& summary, const Style& style);
std::string render_markdown(const RunSummary& summary);
std::string render_csv(const RunSummary& summary);

// The first row is its header, and `alignment` is as for table().
std::string markdown_table(const std::vector<Row>& rows, std::string_view alignment);
std::string markdown_warnings(const std::vector<Warning>& warnings);

}  // namespace tokenpace::results
