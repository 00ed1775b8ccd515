#include "cli/result_printer.h"

#include <fmt/format.h>

#include <utility>

#include "cli/console.h"
#include "results/render/headline.h"
#include "results/render/json_report.h"
#include "results/render/labels.h"
#include "results/render/overview.h"
#include "results/render/tables.h"
#include "results/render/terminal.h"
#include "results/summary/diagnosis.h"

namespace tokenpace::cli {

ExitStatus exit_status_of(std::optional<Verdict> verdict) {
  if (verdict == Verdict::fail) return ExitStatus::missed;
  return verdict == Verdict::undecided ? ExitStatus::undecided : ExitStatus::done;
}

ExitStatus status_of_a_choice(bool any_fits, bool any_undecided) {
  if (any_fits) return ExitStatus::done;
  return any_undecided ? ExitStatus::undecided : ExitStatus::missed;
}

void print_warnings(const std::vector<Warning>& warnings) {
  if (!warnings.empty()) print_note("\n" + render_warnings({.warnings = warnings}, note_style()));
}

bool print_stillborn(std::span<const ResultSummary> results) {
  bool any = false;
  for (const ResultSummary& result : results) {
    if (result.succeeded > 0 || result.failures.empty()) continue;
    const Failure& failure = result.failures.front();
    const std::string whose = results.size() > 1 ? " to " + result.info.conditions.target : "";
    print_note("\n");
    print_error(
        Error(fmt::format("no request{} succeeded: {}.", whose, without_full_stop(failure.message)),
              remedy_for(cause_of(failure))));
    any = true;
  }
  return any;
}

void ResultPrinter::print(const std::string& text) {
  try {
    if (!failure_) print_result(text);
  } catch (const Error& error) {
    failure_ = error;
  }
}

void ResultPrinter::begin(const Conditions& conditions) {
  const std::string gap = std::exchange(first_, false) ? "" : "\n";
  begun_ = true;
  if (json_) {
    print_note(gap + render_conditions(conditions, note_style()));
  } else {
    print(gap + render_conditions(conditions, result_style()));
  }
}

void ResultPrinter::print_page(const ResultSummary& result) {
  if (!begun_ && !json_) begin(result.info.conditions);
  begun_ = false;
  if (!json_) print(render_findings(result, result_style()));
  if (!print_stillborn({&result, 1})) print_warnings(result.warnings);
}

void ResultPrinter::print_sweep(const RunSummary& summary) {
  if (!json_) {
    const Style style = result_style();
    print(render_sweep_conditions(summary, style) + render_overview(summary, style) +
          render_warm_gains(summary, style) + render_capacities(summary, style));
  }
  print_warnings(warnings_of(summary));
}

bool ResultPrinter::finish(const RunSummary& summary) {
  const bool stillborn = summary.results.size() == 1 && summary.results.front().succeeded == 0;
  if (summary.selection || summary.results.empty()) {
    if (!json_) print(render_selection(summary, result_style()));
    print_warnings(warnings_of(summary));
  } else if (is_sweep(summary) && !stillborn) {
    print_sweep(summary);
  } else {
    for (const ResultSummary& result : summary.results) print_page(result);
    if (!json_ && summary.results.size() > 1)
      print("\n" + render_overview(summary, result_style()));
    if (!json_) print(render_warm_gains(summary, result_style()));
  }
  if (summary.has_gaps() && json_) {
    print_note("\n" + render_headline(headline_of(summary), note_style()));
  } else if (summary.has_gaps() && !summary.selection) {
    print("\n" + render_headline(headline_of(summary), result_style()));
  }
  if (json_) print(render_json(summary));
  if (failure_) print_error(*failure_);
  return !failure_;
}

}  // namespace tokenpace::cli
