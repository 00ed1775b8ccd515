#include "commands/common/live_run.h"

#include <fmt/format.h>

#include <csignal>
#include <filesystem>

#include "base/lists.h"
#include "commands/common/console.h"
#include "commands/common/result_printer.h"
#include "commands/common/stored_runs.h"
#include "loadgen/runner/measurement.h"
#include "model/warning_code.h"

namespace tokenpace::inline commands {

namespace {

std::vector<std::string> files_read(const BenchOptions& options) {
  std::vector<std::string> files{options.target.config.value_or("tokenpace.toml")};
  for (const auto& input : {options.prompts, options.trace, options.eval, options.target.prices}) {
    if (input) files.push_back(*input);
  }
  return files;
}

}  // namespace

PageFile page_file_for(const BenchOptions& options, std::vector<std::string> runs) {
  if (options.html && options.dry_run)
    throw Error("--dry-run measures nothing for --html to show.", "Leave one of them out.");
  if (options.html && options.records &&
      std::filesystem::absolute(*options.html).lexically_normal() ==
          std::filesystem::absolute(*options.records).lexically_normal())
    throw Error("--html and --records name the same file.", "Give each its own.");
  append_all(runs, files_read(options));
  return {options.html, runs, options.db};
}

void check_flags(const BenchOptions& options) {
  if (options.records == "-") {
    throw Error("--records cannot be standard output, where the result goes.",
                "Name a file, or use tokenpace runs export last afterwards.");
  }
  check_output("--records", options.records, files_read(options), options.db);
  check_together(options);
  parse_tags(options.tags);
}

LiveRun::LiveRun(const BenchOptions& options, Source source,
                 std::span<const loadgen::BenchmarkSpec> plan)
    : options_(options),
      guard_(options, plan),
      summary_{.run = new_run(source, options.tags)},
      line_(note_style(), now()),
      session_{
          .observer = {
              .on_start = [this](const ResultInfo& info) { started(info); },
              .on_records = [this](std::vector<Record> records) { take(std::move(records)); },
              .on_progress =
                  [this, terminal = note_style().terminal](const results::Progress& progress) {
                    if (terminal || logs_progress) print_note(line_.update(progress, now()));
                  },
              .interrupted = interrupted},
          .cost_limiter = loadgen::CostLimiter(loadgen::share_of_cost(
              options.max_cost, plan.empty() ? 1 : plan.front().conditions.ranks.value_or(1)))} {}

LiveRun::~LiveRun() { print_note(line_.clear()); }

void LiveRun::resume(results::RunSummary stored, std::int64_t last_record_id) {
  summary_ = std::move(stored);
  session_.next_result = std::ssize(summary_.results);
  session_.next_id = last_record_id + 1;
}

bool LiveRun::begin() {
  if (options_.dry_run) {
    guard_.print_dry_run();
    return false;
  }
  writer_.emplace(summary_.run, database_path(options_.db),
                  store::Writer::Benchmark{.records_path = options_.records});
  guard_.check();
  catch_interrupts();
  return true;
}

void LiveRun::started(const ResultInfo& info) {
  print_note(line_.clear());
  guard_.check();
  for (results::ResultSummary& earlier : summary_.results) {
    if (earlier.info.conditions.target != info.conditions.target) continue;
    remove_warnings(earlier.warnings, WarningCode::points_not_run);
    if (remove_warnings(earlier.info.notes, WarningCode::points_not_run))
      writer_->add(earlier.info);
  }
  ResultInfo saved = info;
  if (unrun_points) saved.notes.push_back(*unrun_points);
  writer_->add(saved);
  if (on_start) on_start(info);
}

// It may quote the user's prompt, so it goes to no pipe or file, such as a CI job's log.
void LiveRun::show_error(const Record& record) {
  if (std::exchange(error_shown_, true) || !note_style().terminal) return;
  print_note(line_.clear() +
             note_style().paragraph(results::Color::yellow,
                                    "The first error, which is not stored in full: ",
                                    record.original_error.value_or("")));
}

void LiveRun::take(std::vector<Record> records) {
  for (const Record& record : records) {
    if (on_record) on_record(record);
    if (record.original_error && record.original_error != record.error) show_error(record);
  }
  writer_->add(std::move(records));
  if (!writer_->full() || interrupted()) return;
  print_note(line_.clear() + "The disk cannot keep up with the records, so the run stops here.\n");
  std::ignore = std::raise(SIGINT);
}

std::span<const results::ResultSummary> LiveRun::measure(
    std::vector<loadgen::BenchmarkSpec> specs) {
  const std::size_t before = summary_.results.size();
  for (results::ResultSummary& result : loadgen::measure(std::move(specs), session_)) {
    if (on_end) on_end(result);
    if (unrun_points) {
      result.info.notes.push_back(*unrun_points);
      result.warnings.push_back(*unrun_points);
    }
    writer_->add(result.info);
    summary_.results.push_back(std::move(result));
  }
  print_note(line_.clear());
  return std::span(summary_.results).subspan(before);
}

ExitStatus LiveRun::finish(ExitStatus status) {
  const std::vector<Error> errors = writer_->finish();
  for (const Error& error : errors) {
    print_error(Error(std::string("the results were not all saved: ") + error.what(), error.fix()));
    status = ExitStatus::no_result;
  }
  if (interrupted()) status = ExitStatus::interrupted;
  if (errors.empty() && (!none_succeeded(summary_) || status != ExitStatus::no_result)) {
    const double cost = session_.coordinator != nullptr ? summary_.known_cost_usd().value_or(0)
                                                        : session_.cost_limiter.account().known_usd;
    const std::string spent =
        summary_.known_cost_usd()
            ? fmt::format(" It cost {}, by the usage reported.", format_usd(cost))
            : "";
    print_footnote("Saved as run " + summary_.run.id + "." + spent);
  }
  return status;
}

}  // namespace tokenpace::inline commands
