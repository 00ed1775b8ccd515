#include "commands/explain/driver.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/lists.h"
#include "commands/common/bench_plan.h"
#include "commands/common/console.h"
#include "commands/common/live_run.h"
#include "commands/common/result_printer.h"
#include "commands/common/stored_runs.h"
#include "commands/explain/render.h"
#include "commands/explain/study.h"
#include "loadgen/runner/metrics_reader.h"
#include "model/source.h"
#include "model/technique.h"
#include "model/warning_code.h"
#include "results/summary/findings.h"

namespace tokenpace::explain {
namespace {

// Those of the results that were split, less what an experiment does on purpose.
std::vector<Warning> warnings_of(const Explanation& found, const results::RunSummary& summary) {
  std::vector<Warning> warnings;
  for (const results::ResultSummary& result : summary.results) {
    const bool split = std::ranges::count(found.results, result.info.index) > 0;
    const auto& purpose = result.info.conditions.purpose;
    for (const Warning& warning : result.warnings) {
      using enum WarningCode;
      const bool of_the_run = results::ends_a_run(warning) ||
                              (purpose == Purpose::direct && has_code(warning, failed_requests));
      const bool of_replies = has_code(warning, short_outputs, long_outputs, capped_outputs,
                                       implausible_rate, buffered_stream);
      const bool beside_the_point =
          has_code(warning, few_samples, cold_start, routed) ||
          (has_code(warning, prompts_reused) && found.conditions.cache_mode == "cold") ||
          (purpose == Purpose::usual && of_replies);
      if (of_the_run || (split && !beside_the_point)) add_once(warnings, warning, &Warning::code);
    }
  }
  return warnings;
}

ExitStatus show(const WaitLog& log, const results::RunSummary& summary,
                const ExplainOptions& options, PageFile& file) {
  const auto found = explain_wait(log.phases(summary.infos()), options.percentile);
  if (!found) {
    if (!print_why_all_failed(summary.results))
      print_error(
          Error("no request ended, so there is no wait to explain.", "Measure for longer."));
    return file.write(summary, ExitStatus::no_result);
  }
  const std::vector<Warning> warnings = warnings_of(*found, summary);
  const std::string json = render_explanation_json(*found, summary, warnings);
  print_result(options.bench.json ? json : render_explanation(*found, result_style()));
  print_warnings(warnings);
  const auto page = [&] {
    results::Page made =
        results::page_of(summary, "explain").with(headline_of(*found), warnings, json);
    const std::vector<results::Fact> own =
        results::facts_of(ResultInfo{.conditions = found->conditions});
    made.facts.insert(made.facts.begin(), own.begin(), own.end());
    return made;
  };
  return file.write(page, summary, ExitStatus::done);
}

void warn_of_others(results::RunSummary& summary, const std::string& message) {
  for (results::ResultSummary& result : summary.results)
    result.warnings.push_back({"one_of_several", message});
}

void keep_the_busiest(results::RunSummary& summary, const WaitLog& log, const std::string& name,
                      std::vector<std::string> targets) {
  std::map<std::string, std::size_t> waits;
  for (const Phase& phase : log.phases(summary.infos()))
    waits[phase.info.conditions.target] += phase.succeeded();
  const std::string busiest =
      std::ranges::max_element(waits, {}, [](const auto& each) { return each.second; })->first;
  std::erase_if(summary.results, [&](const results::ResultSummary& result) {
    return result.info.conditions.target != busiest;
  });
  std::erase(targets, busiest);
  warn_of_others(summary,
                 fmt::format("This is the target that users waited for most often. The run "
                             "also has {}: choose one as in --run {}:{}.",
                             join(targets, ", "), name, targets.front()));
}

// The tasks of gateways' runs, with a result for each run that has any.
struct StoredTasks {
  StoredTasks(std::span<const StoredRun> runs, double percent) : summary{.run = runs.front().run} {
    for (const StoredRun& stored : runs) {
      ResultInfo info = results::result_of_tasks(stored.results);
      if (runs.size() > 1) info.index = std::ssize(summary.results);
      results::Observations observations;
      results::SendOrder order(info.conditions);
      stored.tasks().for_each([&](const Record& task) {
        observations.append(task, order.place(task));
        log.add(info.index, task);
        const std::vector<Stage> stages = parse_stages(task.stages.value_or(""));
        const auto calls = std::ranges::count(stages, Stage::Kind::model, &Stage::kind);
        if (task.trace_id || calls < std::ssize(stages)) calls_in_workflows += calls;
      });
      if (observations.requests() == 0) continue;
      log.add_shares(info.index, observations.stages().shares(percent));
      summary.results.push_back(results::summarise(info, observations));
    }
  }

  // Were most of these calls only steps on the way to what a user waited for?
  [[nodiscard]] bool hold_most_of(const results::RunSummary& calls) const {
    std::int64_t all = 0;
    for (const results::ResultSummary& result : calls.results) all += result.requests;
    return 2 * calls_in_workflows > all;
  }

  results::RunSummary summary;
  WaitLog log;
  // In tasks with a trace, tools or spans. Any other may be a chat, whose user reads between calls.
  std::int64_t calls_in_workflows = 0;
};

ExitStatus explain_tasks(const std::string& name, const ExplainOptions& options) {
  PageFile page = page_file_for(options.bench, {name});
  const StoredTasks tasks(open_runs(name, options.bench.db), options.percentile);
  if (tasks.summary.results.empty())
    throw Error(fmt::format("run {} has no tasks.", tasks.summary.run.id),
                "A gateway makes one of calls that share a traceparent header, or continue one "
                "conversation.");
  return show(tasks.log, tasks.summary, options, page);
}

ExitStatus explain_stored(const std::string& name, const ExplainOptions& options) {
  refuse_measuring_flags(options.bench, "a stored run");
  if (options.direct || options.metrics_url)
    throw Error("--direct and --metrics-url need a target, not a stored run.", "Leave them out.");
  if (const std::string suffix = fmt::format(":{}", results::tasks_target); name.ends_with(suffix))
    return explain_tasks(name.substr(0, name.size() - suffix.size()), options);
  PageFile page = page_file_for(options.bench, {name});
  const std::vector<StoredRun> runs = open_runs(name, options.bench.db);
  std::vector<std::string> targets;
  WaitLog log;
  results::RunSummary summary{.run = runs.front().run};
  for (const StoredRun& stored : runs) {
    for (const ResultInfo& original : stored.results) {
      const std::string& target = original.conditions.target;
      if (!is_a_targets_traffic(original.conditions)) continue;
      // These go to another target than the one that is explained, or may.
      const auto& purpose = original.conditions.purpose;
      if (purpose != Purpose::direct && purpose != Purpose::lengths) add_once(targets, target);
      ResultInfo info = original;
      if (runs.size() > 1) info.index = std::ssize(summary.results);
      const auto keep = [&](const Record& record) { log.add(info.index, record); };
      const results::Observations observations = stored.observe(original, keep);
      log.add_shares(info.index, observations.stages().shares(options.percentile));
      summary.results.push_back(results::summarise(info, observations));
    }
  }
  if (made_by(summary.run, Source::serve) && !targets.empty() &&
      !name.ends_with(":" + targets.front())) {
    StoredTasks tasks(runs, options.percentile);
    if (tasks.hold_most_of(summary)) {
      warn_of_others(tasks.summary,
                     fmt::format("Most calls were steps of tasks, so these are the tasks. For one "
                                 "target's calls, choose it as in --run {}:{}.",
                                 name, targets.front()));
      return show(tasks.log, tasks.summary, options, page);
    }
  }
  if (targets.size() > 1 && made_by(summary.run, Source::serve)) {
    keep_the_busiest(summary, log, name, targets);
  } else if (targets.size() > 1) {
    throw Error(fmt::format("run {} has {} targets: {}.", summary.run.id, targets.size(),
                            join(targets, ", ")),
                fmt::format("Choose one, as in --run {}:{}.", name, targets.front()));
  }
  return show(log, summary, options, page);
}

loadgen::MetricsReader metrics_of(const loadgen::TargetState& target_state,
                                  const ExplainOptions& options) {
  if (!options.metrics_url) return loadgen::MetricsReader::beside(target_state, interrupted);
  Target page = target_from_url(*options.metrics_url);
  const net::Route route = route_to(page, options.bench.target, false);
  return {page, route, interrupted};
}

}  // namespace

ExitStatus run_explain(ExplainOptions options) {
  BenchOptions& bench = options.bench;
  if (bench.targets.size() + (options.run ? 1 : 0) != 1) {
    throw Error("explain needs one target, or one run.",
                "Write it like tokenpace explain localhost:8080, or tokenpace explain --run last.");
  }
  if (options.run || names_a_run(bench.targets.front()))
    return explain_stored(options.run ? *options.run : bench.targets.front(), options);
  refuse_mistyped_runs(bench.targets, bench.target);
  refuse_sweeps(bench, "explain");
  check_flags(bench);
  PageFile page = page_file_for(bench);
  if (options.direct) bench.targets.push_back(*options.direct);
  const auto targets = bench.open_targets();
  const std::vector<loadgen::BenchmarkSpec> planned = plan_specs(bench, targets);
  WaitStudy study{.user = planned.front(),
                  .load_given = !bench.concurrency.empty() || !bench.rate.empty()};
  if (options.direct) study.direct = planned.back();
  study.time = bench.duration.value_or(study.time);
  if (bench.cache.empty() && would_repeat_prompts(study)) {
    study.user.conditions.cache_mode = "cold";
    if (study.direct) study.direct->conditions.cache_mode = "cold";
  }
  const Operation operation = study.user.conditions.operation();
  const bool has_an_engine = operation != Operation::pipeline && operation != Operation::service;
  if (options.metrics_url && !has_an_engine)
    throw Error("--metrics-url is for one model's engine, not a pipeline or a service.",
                "Leave it out, or explain that model by itself.");
  loadgen::MetricsReader metrics = metrics_of(*study.user.target_state, options);

  const std::vector<loadgen::BenchmarkSpec> most = most_of(study);
  LiveRun run(bench, Source::explain, most);
  if (!run.begin()) return ExitStatus::done;
  if (options.metrics_url) metrics.require();
  WaitLog log;
  run.on_start = [&](const ResultInfo& info) {
    if (has_an_engine) metrics.begin(info);
  };
  std::map<std::int64_t, results::StageLog> stages;
  run.on_end = [&](results::ResultSummary& result) {
    metrics.end(result);
    log.add_shares(result.info.index, stages[result.info.index].shares(options.percentile));
  };
  run.on_record = [&](const Record& record) {
    log.add(record.result, record);
    if (!record.warmup) stages[record.result].add(record);
  };
  run_study(study, run, log);
  return run.finish(show(log, run.summary(), options, page));
}

}  // namespace tokenpace::explain
