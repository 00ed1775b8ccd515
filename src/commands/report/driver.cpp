#include "commands/report/driver.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/dates.h"
#include "base/json_span.h"
#include "base/lists.h"
#include "base/units.h"
#include "commands/common/console.h"
#include "commands/common/page_file.h"
#include "commands/common/result_printer.h"
#include "commands/common/run_vocabulary.h"
#include "commands/common/sliced_runs.h"
#include "commands/common/stored_runs.h"
#include "model/source.h"
#include "model/target.h"
#include "results/query/slicer.h"
#include "results/render/savings.h"
#include "results/render/tables.h"
#include "results/render/trials.h"
#include "results/render/waterfalls.h"
#include "results/summary/budget_split.h"
#include "results/summary/whole_run.h"

namespace tokenpace::report {
namespace {

std::vector<results::Waterfall> waterfalls_of(const StoredRun& stored,
                                              const std::set<std::int64_t>& chosen) {
  if (chosen.empty()) return {};
  results::TaskLog tasks;
  const auto take = [&](const Record& record) {
    if (record.task && (chosen.contains(*record.task) || results::is_a_task(record)))
      tasks.add(record);
  };
  stored.for_each_clients_call(take, {results::TaskLog::fields(), *chosen.begin()});
  return tasks.latest();
}

// A report shows measurements, which are not the findings of the command that made them.
void point_to_findings(const Run& run) {
  const std::map<std::string, std::string> commands{
      {"pick", "pick --run " + run.id + ", with the same constraints"},
      {"explain", "explain --run " + run.id},
      {"tune", "tune, with the same flags and --resume"}};
  if (!commands.contains(run.source)) return;
  print_note(fmt::format("\nThese are the measurements of {}. For its findings: tokenpace {}.\n",
                         run.source, commands.at(run.source)));
}

results::RunSummary summary_of(const std::vector<StoredRun>& runs, const ReportOptions& options) {
  if (options.selects() || options.budget || runs.size() > 1)
    return slice_runs(runs, options.selection, options.budget);
  results::RunSummary summary{.run = runs.front().run};
  results::SavingsLog savings;
  results::LatestTasks latest;
  std::vector<std::string_view> needs = results::SavingsLog::fields();
  append_all(needs, results::LatestTasks::fields());
  needs.insert(needs.end(), {"checked", "agreed"});
  std::map<std::pair<std::string, std::string>, results::Agreement> agreement;
  const StoredRun& stored = runs.front();
  results::add_results(summary, stored.results, [&](std::size_t /*place*/, const ResultInfo& info) {
    const std::optional<std::string>& route = info.conditions.route;
    const auto add = [&](const Record& record) {
      savings.add(*route, record);
      latest.add(record);
      if (!record.checked || !record.agreed) return;
      const std::string name(route_without_subrequest(*route));
      agreement.try_emplace({name, *record.checked}, name, *record.checked)
          .first->second.add(*record.agreed);
    };
    const bool relayed = route && !results::is_traced(info.conditions);
    return results::summarise(info,
                              relayed ? stored.observe(info, add, needs) : stored.observe(info));
  });
  summary.savings = savings.totals();
  for (auto& [key, each] : agreement) {
    if (const std::string why = stored.store->state(stored.run.id, each.state_name()); !why.empty())
      each.paused = JsonSpan(why).text();
    summary.agreement.push_back(each);
  }
  summary.tasks = waterfalls_of(stored, latest.chosen());
  return summary;
}

ExitStatus status_of(const results::RunSummary& summary, const ReportOptions& options) {
  if (!options.budget) return ExitStatus::done;
  if (none_succeeded(summary)) return ExitStatus::no_result;
  return exit_status_of(summary.verdict().value_or(results::Verdict::undecided));
}

}  // namespace

ExitStatus run_report(ReportOptions& options) {
  if (std::ranges::count(std::array{options.json, options.csv, options.markdown}, true) > 1)
    throw Error("--json, --csv and --markdown each take standard output.", "Give one of them.");
  results::RunSummary::Selection& selection = options.selection;
  const auto offsets = selection.local_time ? local_offsets() : nullptr;
  if (options.since) selection.since = parse_moment("--since", *options.since, wall_now(), offsets);
  if (options.until) selection.until = parse_moment("--until", *options.until, wall_now(), offsets);
  if (selection.until && selection.until <= selection.since)
    throw Error("--until is not after --since.", "A time such as 2h counts back from now.");
  if (options.budget) parse_budget(checked_label("--budget", *options.budget));
  PageFile page(options.html, options.runs, options.db);

  const std::vector<StoredRun> runs =
      open_runs(options.runs.empty() ? std::vector<std::string>{options.selects() ? "all" : "last"}
                                     : options.runs,
                options.db, attributes_named(selection.by, selection.where));
  const results::RunSummary summary = summary_of(runs, options);
  bool printed = true;
  if (options.csv || options.markdown) {
    print_result(options.csv ? results::render_csv(summary) : results::render_markdown(summary));
    if (options.csv) print_warnings(results::warnings_of(summary));
    if (options.csv && summary.has_gaps())
      print_note("\n" + results::render_headline(results::headline_of(summary), note_style()));
  } else {
    printed = ResultPrinter(options.json).finish(summary);
    if (printed && !options.json && !summary.selection && made_by(summary.run, Source::serve))
      print_result(results::render_savings(summary.savings, result_style()) +
                   results::render_agreement(summary.agreement, result_style()) +
                   results::render_tasks(summary.tasks, result_style()));
  }
  if (!summary.selection && !options.json && !options.csv) point_to_findings(summary.run);
  return page.write(summary, printed ? status_of(summary, options) : ExitStatus::no_result,
                    "report");
}

}  // namespace tokenpace::report
