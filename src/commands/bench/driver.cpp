#include "commands/bench/driver.h"

#include <algorithm>

#include "commands/bench/ranks.h"
#include "commands/common/bench_plan.h"
#include "commands/common/console.h"
#include "commands/common/live_run.h"
#include "commands/common/result_printer.h"
#include "loadgen/distributed/leader.h"
#include "loadgen/runner/capacity_search.h"
#include "results/render/labels.h"
#include "results/render/overview.h"

namespace tokenpace::bench {
namespace {

// A search goes looking for a load at which nothing succeeds.
bool has_no_result(const results::RunSummary& summary, bool searching) {
  const auto all_failed = [](const results::ResultSummary& result) {
    return result.succeeded == 0 && result.failed > 0;
  };
  return none_succeeded(summary) ||
         (!searching && std::ranges::any_of(summary.results, all_failed));
}

bool lost_a_rank(const results::RunSummary& summary) {
  return std::ranges::any_of(summary.results, [](const results::ResultSummary& result) {
    return result.info.ending == StopReason::partial;
  });
}

bool may_go_on(const LiveRun& run) { return !interrupted() && !lost_a_rank(run.summary()); }

ExitStatus status_of(const results::RunSummary& summary, bool searching) {
  if (has_no_result(summary, searching)) return ExitStatus::no_result;
  const ExitStatus status = exit_status_of(summary.verdict());
  return status == ExitStatus::done && lost_a_rank(summary) ? ExitStatus::undecided : status;
}

void measure_together(LiveRun& run, std::vector<loadgen::BenchmarkSpec> points) {
  const bool one_of_many = points.front().one_of_many;
  for (const results::ResultSummary& result : run.measure(std::move(points))) {
    if (one_of_many) print_note(results::render_point(result, note_style()));
  }
}

void search(LiveRun& run, std::span<const loadgen::BenchmarkSpec> starts,
            std::optional<double> up_to) {
  while (may_go_on(run)) {
    std::vector<loadgen::BenchmarkSpec> points;
    for (const loadgen::BenchmarkSpec& start : starts) {
      if (auto point =
              loadgen::next_point(start, loadgen::most_load(start, up_to), run.summary().results))
        points.push_back(std::move(*point));
    }
    if (points.empty()) return;
    measure_together(run, std::move(points));
  }
}

}  // namespace

ExitStatus run_bench(const BenchOptions& options, Source source, const ClusterOptions& cluster) {
  if (options.targets.empty()) {
    throw Error("bench needs a target.",
                "Give your endpoint, as in tokenpace bench localhost:8080, or try sim/fast.");
  }
  const std::optional<distributed::Settings> ranks = cluster_settings(cluster, options);
  if (ranks && ranks->rank.index > 0) return run_follower(options, *ranks);
  check_flags(options);
  PageFile page = page_file_for(options);
  const std::vector<OpenTarget> targets = options.open_targets();
  const std::vector<loadgen::BenchmarkSpec> plan =
      plan_specs(options, targets, ranks ? std::optional(ranks->rank) : std::nullopt);
  std::optional<distributed::Leader> leader;
  LiveRun run(options, source, plan);
  if (ranks && !options.dry_run) {
    catch_interrupts();
    if (!leader.emplace(*ranks).gather(plan)) return ExitStatus::interrupted;
    run.lead(*leader);
  }
  if (!run.begin()) return ExitStatus::done;

  ResultPrinter printer(options.json);
  if (plan.size() == 1 && !options.capacity) {
    run.on_start = [&](const ResultInfo& info) { printer.begin(info.conditions); };
  }
  std::vector<Conditions> points;
  for (std::size_t i = 0; i < plan.size(); i += targets.size())
    points.push_back(plan[i].conditions);
  const std::vector<std::string> labels = results::labels_of(points);
  for (std::size_t from = 0; from < plan.size() && may_go_on(run); from += targets.size()) {
    run.unrun_points = results::unrun_points_note(labels, (from / targets.size()) + 1);
    const std::span together = std::span(plan).subspan(from, targets.size());
    if (options.capacity) {
      search(run, together, options.up_to);
    } else {
      measure_together(run, {together.begin(), together.end()});
    }
  }
  if (plan.front().one_of_many) print_note("\n");
  const bool printed = printer.finish(run.summary());
  const results::RunSummary& summary = run.summary();
  const ExitStatus status = printed ? status_of(summary, options.capacity) : ExitStatus::no_result;
  return run.finish(page.write(summary, status));
}

}  // namespace tokenpace::bench
