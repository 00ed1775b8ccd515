#include "cli/result_printer.h"

#include <fmt/format.h>

#include <utility>

#include "analysis/diagnosis.h"
#include "cli/console.h"
#include "report/json_report.h"
#include "report/terminal.h"

namespace tokenpace::cli {

void ResultPrinter::print(const std::string& text) {
  try {
    if (!failure_) print_result(text);
  } catch (const Error& error) {
    failure_ = error;
  }
}

void ResultPrinter::begin(const Conditions& conditions) {
  const std::string gap = std::exchange(first_, false) ? "" : "\n";
  if (json_) {
    print_note(gap + render_conditions(conditions, note_style()));
  } else {
    print(gap + render_conditions(conditions, result_style()));
  }
}

void ResultPrinter::end(const ResultSummary& result) {
  if (!json_) print(render_findings(result, result_style()));
  if (result.succeeded == 0 && !result.failures.empty()) {
    const Failure& failure = result.failures.front();
    print_note("\n");
    print_error(Error(fmt::format("no request succeeded: {}.", without_full_stop(failure.message)),
                      remedy_for(cause_of(failure))));
  } else if (!result.warnings.empty()) {
    print_note("\n" + render_warnings(result, note_style()));
  }
}

bool ResultPrinter::finish(const RunSummary& summary) {
  if (json_) {
    print(render_json(summary));
  } else if (summary.results.size() > 1) {
    print("\n" + render_overview(summary, result_style()));
  }
  if (failure_) print_error(*failure_);
  return !failure_;
}

}  // namespace tokenpace::cli
