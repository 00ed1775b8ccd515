#include "commands/common/result_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "commands/common/console.h"
#include "results/render/headline.h"
#include "results/render/json_report.h"
#include "results/render/labels.h"
#include "results/render/overview.h"
#include "results/render/tables.h"
#include "results/render/terminal.h"
#include "results/summary/diagnosis.h"

namespace tokenpace::inline commands {

bool none_succeeded(const results::RunSummary& summary) {
  return std::ranges::none_of(summary.results, &results::ResultSummary::succeeded);
}

ExitStatus exit_status_of(std::optional<results::Verdict> verdict) {
  if (verdict == results::Verdict::fail) return ExitStatus::missed;
  return verdict == results::Verdict::undecided ? ExitStatus::undecided : ExitStatus::done;
}

ExitStatus status_of_a_choice(bool any_fits, bool any_undecided) {
  if (any_fits) return ExitStatus::done;
  return any_undecided ? ExitStatus::undecided : ExitStatus::missed;
}

void print_warnings(const std::vector<Warning>& warnings) {
  if (!warnings.empty())
    print_note("\n" + results::render_warnings({.warnings = warnings}, note_style()));
}

bool print_why_all_failed(std::span<const results::ResultSummary> results) {
  bool any = false;
  for (const results::ResultSummary& result : results) {
    if (result.succeeded > 0 || result.failures.empty()) continue;
    const results::Failure& failure = result.failures.front();
    const std::string whose = results.size() > 1 ? " to " + result.info.conditions.target : "";
    print_note("\n");
    print_error(
        Error(fmt::format("no request{} succeeded: {}.", whose, without_full_stop(failure.message)),
              results::remedy_for(failure, result.info.conditions)));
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
    print_note(gap + results::render_conditions(conditions, note_style()));
  } else {
    print(gap + results::render_conditions(conditions, result_style()));
  }
}

void ResultPrinter::print_page(const results::ResultSummary& result) {
  if (!begun_ && !json_) begin(result.info.conditions);
  begun_ = false;
  if (!json_) print(results::render_findings(result, result_style()));
  if (!print_why_all_failed({&result, 1})) print_warnings(result.warnings);
}

void ResultPrinter::print_sweep(const results::RunSummary& summary) {
  if (!json_) {
    const results::Style style = result_style();
    print(results::render_sweep_conditions(summary, style) +
          results::render_overview(summary, style) + results::render_warm_gains(summary, style) +
          results::render_capacities(summary, style));
  }
  print_warnings(results::warnings_of(summary));
}

bool ResultPrinter::finish(const results::RunSummary& summary) {
  const bool all_failed = summary.results.size() == 1 && summary.results.front().succeeded == 0;
  const bool as_a_whole = summary.selection || summary.has_traces();
  if (as_a_whole || summary.results.empty()) {
    if (!json_) print(results::render_selection(summary, result_style()));
    print_warnings(results::warnings_of(summary));
  } else if (results::is_sweep(summary) && !all_failed) {
    print_sweep(summary);
  } else {
    for (const results::ResultSummary& result : summary.results) print_page(result);
    if (!json_ && summary.results.size() > 1)
      print("\n" + results::render_overview(summary, result_style()));
    if (!json_) print(results::render_warm_gains(summary, result_style()));
  }
  if (summary.has_gaps() && json_) {
    print_note("\n" + results::render_headline(results::headline_of(summary), note_style()));
  } else if (summary.has_gaps() && !as_a_whole) {
    print("\n" + results::render_headline(results::headline_of(summary), result_style()));
  }
  if (json_) print(results::render_json(summary));
  if (failure_) print_error(*failure_);
  return !failure_;
}

}  // namespace tokenpace::inline commands
