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
#include "commands/explain/forecast_savings.h"
#include "commands/explain/render.h"
#include "commands/explain/study.h"
#include "commands/explain/task_groups.h"
#include "loadgen/runner/metrics_reader.h"
#include "model/source.h"
#include "model/technique.h"
#include "model/warning_code.h"
#include "results/summary/budget_split.h"
#include "results/summary/findings.h"

namespace tokenpace::explain {
namespace {

constexpr const char* only_for_tasks =
    "--by and --where are for the tasks in traces or in a gateway's run.";

// Those of the results that were split, less what an experiment does on purpose.
void add_warnings(std::vector<Warning>& warnings, const Explanation& found,
                  const results::RunSummary& summary, const std::string& prefix) {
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
      if (of_the_run)
        add_once(warnings, warning, &Warning::code);
      else if (split && !beside_the_point)
        add_once(warnings, {warning.code, prefix + warning.message}, &Warning::code);
    }
  }
}

// `warnings` are those that no result has.
ExitStatus show(std::span<const Explanation> all, std::span<const OtherGroup> others,
                const results::RunSummary& summary, std::vector<Warning> warnings,
                const ExplainOptions& options, PageFile& file) {
  const Explanation& main = all.front();
  for (const Explanation& found : all)
    add_warnings(warnings, found, summary, all.size() > 1 ? found.label + ": " : "");
  const std::string json = render_explanation_json(all, others, summary, warnings);
  const std::string rest = others_sentence(others, options.run.value_or(""));
  const results::Style style = result_style();
  print_result(
      options.bench.json
          ? json
          : render_explanations(all, style) +
                (rest.empty() ? "" : '\n' + style.paragraph(results::Color::dim, "", rest)));
  print_warnings(warnings);
  const auto page = [&] {
    results::Page made =
        results::page_of(summary, "explain").with(headline_of(main), warnings, json);
    if (!main.label.empty()) made.labels = map_to_vector(all, &Explanation::label);
    if (all.size() > 1) return made;
    const std::vector<results::Fact> own =
        results::facts_of(ResultInfo{.conditions = main.conditions});
    made.facts.insert(made.facts.begin(), own.begin(), own.end());
    return made;
  };
  return file.write(page, summary, ExitStatus::done);
}

ExitStatus show(const WaitLog& log, const ForecastSavings& savings,
                const results::RunSummary& summary, const ExplainOptions& options, PageFile& file) {
  auto found = explain_wait(log.phases(summary.infos()), options.percentile);
  if (found) savings.apply_to(*found, summary.infos());
  if (found) return show(std::span(&*found, 1), {}, summary, {}, options, file);
  if (print_why_all_failed(summary.results)) return file.write(summary, ExitStatus::no_result);
  print_error(
      summary.has_traces()
          ? Error("these spans do not time a first token, so there is no wait to split.",
                  "Explain the tasks that the calls are in, or the model itself as a TARGET.")
          : Error("no request ended, so there is no wait to explain.", "Measure for longer."));
  return file.write(summary, ExitStatus::no_result);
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

Error why_no_tasks(const results::RunSummary& summary, const ExplainOptions& options) {
  const auto any = [&](std::int64_t results::ResultSummary::* count) {
    return std::ranges::any_of(summary.results, [&](const auto& each) { return each.*count > 0; });
  };
  if (any(&results::ResultSummary::succeeded))
    return {"these tasks have no stages, so there is nothing to split their time among.",
            "Put spans around their steps, or see their whole times with tokenpace report."};
  if (any(&results::ResultSummary::unfinished))
    return {"no task has finished, so there is no wait to explain.",
            "Wait for some to end, and check that the outermost span is exported."};
  if (!options.selection.where.empty())
    return {"no task matches --where.",
            "See the values that there are with tokenpace report --by."};
  return {fmt::format("run {} has no tasks.", summary.run.id),
          "A gateway makes one of calls that share a traceparent header, or continue one "
          "conversation."};
}

// `options.run` names the run, without a kind.
ExitStatus explain_tasks(std::vector<StoredRun> runs, std::vector<Warning> warnings,
                         const ExplainOptions& options, PageFile& page) {
  TaskGroups groups = explain_task_groups(std::move(runs), options.selection, options.percentile);
  const results::RunSummary& summary = groups.summary;
  if (groups.explained.empty()) {
    if (summary.results.empty()) throw why_no_tasks(summary, options);
    if (!print_why_all_failed(summary.results)) print_error(why_no_tasks(summary, options));
    return page.write(summary, ExitStatus::no_result);
  }
  for (const Warning& warning : summary.selection->warnings) {
    if (warning.code == "unfinished_left_out") warnings.push_back(warning);
  }
  return show(groups.explained, groups.others, summary, std::move(warnings), options, page);
}

ExitStatus explain_calls_in(const std::vector<StoredRun>& runs, const std::string& name,
                            const ExplainOptions& options, PageFile& page) {
  std::vector<std::string> targets;
  WaitLog log;
  ForecastSavings savings;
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
      const auto keep = [&](const Record& record) {
        log.add(info.index, record);
        savings.add(info.index, record);
      };
      const results::Observations observations = stored.observe(original, keep);
      log.add_shares(info.index, observations.stages().shares(options.percentile));
      summary.results.push_back(results::summarise(info, observations));
    }
  }
  if (targets.size() > 1 && made_by(summary.run, Source::serve)) {
    keep_the_busiest(summary, log, name, targets);
  } else if (targets.size() > 1) {
    throw Error(fmt::format("run {} has {} targets: {}.", summary.run.id, targets.size(),
                            join(targets, ", ")),
                fmt::format("Choose one, as in --run {}:{}.", name, targets.front()));
  }
  return show(log, savings, summary, options, page);
}

ExitStatus explain_stored(std::string name, ExplainOptions options) {
  refuse_measuring_flags(options.bench, "a stored run");
  if (options.direct || options.metrics_url)
    throw Error("--direct and --metrics-url need a target, not a stored run.", "Leave them out.");
  const std::string suffix = fmt::format(":{}", results::tasks_target);
  const bool wants_gateways_tasks = name.ends_with(suffix);
  if (wants_gateways_tasks) name.resize(name.size() - suffix.size());
  PageFile page = page_file_for(options.bench, {name});
  std::vector<StoredRun> runs = open_runs(
      name, options.bench.db, attributes_named(options.selection.by, options.selection.where));

  std::optional<std::string> a_target;
  bool chosen = false;
  options.run = name;
  for (StoredRun& stored : runs) {
    if (wants_gateways_tasks)
      std::erase_if(stored.results,
                    [](const auto& info) { return results::is_traced(info.conditions); });
    for (const ResultInfo& info : stored.results) {
      const std::string& target = info.conditions.target;
      if (!a_target && is_a_targets_traffic(info.conditions)) a_target = target;
      if (!name.ends_with(":" + target)) continue;
      chosen = true;
      options.run = name.substr(0, name.size() - target.size() - 1);
    }
  }
  const bool of_a_gateway = made_by(runs.front().run, Source::serve) && a_target && !chosen;
  if (wants_gateways_tasks || has_traced_tasks(runs) || (of_a_gateway && options.selects()))
    return explain_tasks(std::move(runs), {}, options, page);
  if (options.selects())
    throw Error(only_for_tasks, "To group or filter calls, use tokenpace report.");
  if (!of_a_gateway || !most_calls_are_steps(runs))
    return explain_calls_in(runs, name, options, page);
  const Warning warning{
      "one_of_several",
      fmt::format("Most calls were steps of tasks, so these are the tasks. For one "
                  "target's calls, choose it as in --run {}:{}.",
                  name, *a_target)};
  return explain_tasks(std::move(runs), {warning}, options, page);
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
  if (options.selects()) throw Error(only_for_tasks, "Give --run, or leave them out.");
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
  ForecastSavings savings;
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
    savings.add(record.result, record);
    if (!record.warmup) stages[record.result].add(record);
  };
  run_study(study, run, log);
  return run.finish(show(log, savings, run.summary(), options, page));
}

}  // namespace tokenpace::explain
