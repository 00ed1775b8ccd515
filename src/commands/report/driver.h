#pragma once
// The options of `report`, and the function that runs it.
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "results/summary/summary.h"

namespace tokenpace::report {

struct ReportOptions {
  std::vector<std::string> runs;
  results::RunSummary::Selection selection;
  std::optional<std::string> since, until, budget, html, db;
  bool json = false, csv = false, markdown = false;

  [[nodiscard]] bool selects() const {
    return !selection.by.empty() || !selection.where.empty() || since || until;
  }
};

ExitStatus run_report(ReportOptions& options);

}  // namespace tokenpace::report
