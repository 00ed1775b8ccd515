#pragma once
// One HTML file that holds its own script, style and figures. web/src/data.ts describes the
// figures.
#include <string>
#include <string_view>
#include <vector>

#include "results/render/headline.h"
#include "results/summary/summary.h"

namespace tokenpace::results {

struct Page {
  std::string kind;  // the command whose findings it shows
  Headline headline;
  std::vector<Fact> facts;
  std::vector<Warning> warnings;
  std::vector<std::string> commands;  // that make it again
  std::string json;                   // as --json prints it
  std::string live = "null";          // more JSON, for a page that keeps itself up to date
  std::vector<std::string> labels;    // of the results, where their own would not do

  // For a command with findings of its own.
  [[nodiscard]] Page with(Headline own, std::vector<Warning> own_warnings,
                          std::string own_json) && {
    headline = std::move(own);
    warnings = std::move(own_warnings);
    json = std::move(own_json);
    return std::move(*this);
  }
};

// Of a run or a report as it stands.
Page page_of(const RunSummary& summary, std::string kind);

std::string render_page_data(const Page& page, const RunSummary& summary);
std::string render_page(const Page& page, const RunSummary& summary);

// Made from web/ by the build.
std::string_view page_script();
std::string_view page_style();

}  // namespace tokenpace::results
