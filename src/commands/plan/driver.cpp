#include "commands/plan/driver.h"

#include "base/lists.h"
#include "commands/common/bench_plan.h"
#include "commands/common/console.h"
#include "commands/common/result_printer.h"
#include "commands/plan/probe.h"
#include "commands/plan/render.h"

namespace tokenpace::plan {
namespace {

constexpr Duration usual_probe_time = 60s;

ExitStatus show(const Plan& plan, const results::RunSummary& summary,
                const std::vector<Warning>& warnings, const BenchOptions& options, PageFile& file) {
  const std::string json = render_plan_json(plan, summary, warnings);
  print_result(options.json ? json : render_plan(plan, result_style()));
  print_warnings(warnings);
  const auto page = [&] {
    return results::Page{.kind = "plan",
                         .headline = headline_of(plan),
                         .facts = facts_of(plan),
                         .warnings = warnings,
                         .json = json};
  };
  return file.write(page, summary, plan.can_tell() ? ExitStatus::done : ExitStatus::undecided);
}

// A probe is stored too, but is nobody's traffic.
std::string last_traffic(const std::optional<std::string>& database_flag) {
  for (const Run& run : open_stored(database_flag)->runs()) {
    if (!made_by(run, Source::plan)) return run.id;
  }
  return "last";
}

}  // namespace

ExitStatus run_plan(PlanOptions options) {
  BenchOptions& bench = options.bench;
  if (options.runs.empty())
    throw Error("plan needs the run whose traffic it is to play.",
                "Write it like tokenpace plan --run last --scale 3.");
  if (bench.targets.empty()) refuse_measuring_flags(bench, "a plan without --probe");
  std::vector<std::string> inputs = options.runs;
  append_all(inputs, options.measured);
  append_all(inputs, options.versus);
  PageFile page = page_file_for(bench, inputs);

  for (std::string& name : options.runs) {
    if (name == "last" || name.starts_with("last:")) name.replace(0, 4, last_traffic(bench.db));
  }
  const std::vector<StoredRun> runs = open_runs(options.runs, bench.db);
  Recording own = read_recording(runs, "--run", options.route);
  const auto read = [&](const std::string& name, std::string_view flag) {
    return read_recording(open_runs(name, bench.db), flag, std::nullopt);
  };
  for (const std::string& name : options.measured)
    append_all(own.loads, read(name, "--measured").loads);
  const std::vector<Recording> versus = map_to_vector(
      options.versus, [&](const std::string& name) { return read(name, "--versus"); });
  if (bench.targets.empty())
    return show(make_plan(options.question, own, versus), {.run = runs.front().run}, own.warnings,
                bench, page);

  refuse_mistyped_runs(bench.targets, bench.target);
  check_flags(bench);
  const auto targets = bench.open_targets();
  const loadgen::BenchmarkSpec base = plan_specs(bench, targets).front();
  if (!base.conditions.generates())
    throw Error("--probe needs a model that generates text.",
                "Give the address of one of the run's replicas.");
  const std::vector<loadgen::BenchmarkSpec> steps = probe_steps(base, own.loads.front());
  LiveRun live(bench, Source::plan, steps);
  if (!live.begin()) return ExitStatus::done;
  append_all(own.loads, run_probe(steps, live, bench.duration.value_or(usual_probe_time)));
  results::RunSummary summary = live.summary();
  if (print_why_all_failed(summary.results))
    return live.finish(page.write(summary, ExitStatus::no_result));
  summary.run = runs.front().run;
  return live.finish(
      show(make_plan(options.question, own, versus), summary, own.warnings, bench, page));
}

}  // namespace tokenpace::plan
