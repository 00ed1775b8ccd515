#include "commands/pick/driver.h"

#include <algorithm>

#include "base/lists.h"
#include "commands/common/bench_plan.h"
#include "commands/common/console.h"
#include "commands/common/live_run.h"
#include "commands/common/result_printer.h"
#include "commands/common/stored_runs.h"
#include "commands/pick/candidate_set.h"
#include "commands/pick/render.h"
#include "commands/pick/render_published.h"
#include "commands/pick/router_file.h"
#include "config/config_file.h"
#include "loadgen/runner/workload_notes.h"
#include "model/source.h"
#include "model/technique.h"
#include "results/summary/budget_split.h"

namespace tokenpace::pick {
namespace {

ExitStatus show(const CandidateSet& candidate_set, const results::RunSummary& summary,
                const PickOptions& options, PageFile& file, const RouterFile* router = nullptr) {
  Pick pick = pick_among(candidate_set.candidates(summary.results), options.rule);
  pick.winner_is_configured =
      !pick.ranked.empty() && config::load_config(options.bench.target.config)
                                  .targets.contains(pick.ranked.front().conditions.target);
  append_all(pick.warnings, candidate_set.warnings(summary.results));
  if (router != nullptr) append_all(pick.warnings, router->warnings());
  const std::string json =
      render_pick_json(pick, summary, router != nullptr ? router->json() : "null");
  print_result(options.bench.json ? json
                                  : render_pick(pick, result_style()) +
                                        (router != nullptr ? router->render(result_style()) : ""));
  print_warnings(pick.warnings);
  const ExitStatus status = none_succeeded(summary) && print_why_all_failed(summary.results)
                                ? ExitStatus::no_result
                                : status_of_a_choice(!pick.ranked.empty(), !pick.undecided.empty());
  return file.write(
      [&] {
        return results::page_of(summary, "pick").with(headline_of(pick), pick.warnings, json);
      },
      summary, status);
}

ExitStatus pick_published(const PickOptions& options) {
  const BenchOptions& bench = options.bench;
  refuse_measuring_flags(
      bench, "--published",
      {"--input-tokens", "--output-tokens", "--cache", "--steps", "--tool-time"});
  if (!bench.targets.empty() || !options.runs.empty() || bench.eval || options.rule.min_quality ||
      options.rule.rank.value_or(Rank::latency) != Rank::latency) {
    throw Error("--published has only the latency of its own list of models.",
                "Leave out targets, runs, --eval, --min-quality and --rank.");
  }
  if (bench.html)
    throw Error("--published measures nothing for --html to show.", "Leave one of them out.");
  check_together(bench);
  const Conditions& given = bench.conditions;
  const auto length = [](const std::vector<std::string>& texts, std::optional<std::int64_t> usual) {
    return texts.empty() ? usual.value_or(0) : loadgen::parse_lengths("", texts.front()).median();
  };
  const auto preset = parse_budget(given.budget.value_or("ttft=1s")).output_tokens;
  const PublishedQuestion question{
      .budget = given.budget,
      .input_tokens = length(bench.input_tokens, given.input_tokens),
      .output_tokens = length(bench.output_tokens, preset ? preset : given.output_tokens),
      .warm = std::ranges::count(bench.cache, "warm") > 0,
      .steps = given.steps.value_or(1),
      .tool_time_ms = given.tool_time_ms.value_or(0)};
  const std::vector<PublishedEstimate> estimates = estimate_from_published(question);
  print_result(bench.json ? render_published_json(estimates)
                          : render_published(question, estimates, result_style()));
  return status_of_a_choice(estimates.front().verdict == results::Verdict::pass,
                            estimates.front().verdict == results::Verdict::undecided);
}

// Targets can be ranked only on one kind of call, under one budget.
std::vector<ResultInfo> busiest_kind(const StoredRun& stored) {
  const auto kind_of = [](const ResultInfo& info) {
    return std::tuple(info.conditions.api, info.conditions.stream, info.conditions.budget);
  };
  std::vector<ResultInfo> results = stored.results;
  std::erase_if(results, [](const ResultInfo& info) {
    return !is_a_targets_traffic(info.conditions) || results::is_traced(info.conditions);
  });
  std::map<decltype(kind_of({})), std::int64_t> requests;
  for (const ResultInfo& info : results) {
    const auto last = stored.store->last_record(stored.run.id, info.index);
    requests[kind_of(info)] += last ? last->position + 1 : 0;
  }
  if (requests.size() < 2) return results;
  const auto busiest =
      std::ranges::max_element(requests, {}, [](const auto& each) { return each.second; })->first;
  std::erase_if(results, [&](const ResultInfo& info) { return kind_of(info) != busiest; });
  for (ResultInfo& info : results) {
    info.notes.push_back({"one_of_several",
                          "Only the run's commonest kind of call is ranked: one API, streaming "
                          "mode and budget. tokenpace report shows the others."});
  }
  return results;
}

ExitStatus pick_stored(const PickOptions& options) {
  refuse_measuring_flags(options.bench, "stored runs");
  if (options.bench.eval)
    throw Error("--eval needs targets: a stored run has no answers to grade.",
                "Leave it out. The grades of a stored pick are used.");
  CandidateSet candidate_set;
  results::RunSummary summary;
  PageFile page = page_file_for(options.bench, options.runs);
  for (const StoredRun& stored : open_runs(options.runs, options.bench.db)) {
    summary.run = stored.run;
    const auto& budget = options.bench.conditions.budget;
    for (const ResultInfo& original :
         made_by(stored.run, Source::serve) ? busiest_kind(stored) : stored.results) {
      ResultInfo info = original;
      Conditions& conditions = info.conditions;
      if (conditions.purpose && conditions.purpose != Purpose::eval) continue;
      if (budget && !conditions.purpose) {
        conditions.budget = conditions.steps ? for_whole_tasks(parse_budget(*budget)) : *budget;
      }
      info.index = std::ssize(summary.results);
      const auto add_record = [&](const Record& record) { candidate_set.add(info.index, record); };
      summary.results.push_back(results::summarise(info, stored.observe(original, add_record)));
    }
  }
  if (candidate_set.candidates(summary.results).empty())
    throw Error("those runs hold no measurement to rank.", "Give runs of bench, pick or compare.");
  return show(candidate_set, summary, options, page);
}

// Both targets get the whole evaluation, whatever else they have failed.
void train_router(RouterFile& router, loadgen::Evaluator& evaluator,
                  const std::vector<loadgen::BenchmarkSpec>& plan, LiveRun& run) {
  const auto add_record = run.on_record;
  for (std::size_t place = 0; place < plan.size() && !interrupted(); ++place) {
    run.on_record = [&](const Record& record) {
      add_record(record);
      router.add(place, record);
    };
    run.measure({evaluator.evaluation_for(plan[place], {})});
  }
  run.on_record = add_record;
  try {
    if (!interrupted()) router.train(plan.at(0).conditions.target, plan.at(1).conditions.target);
  } catch (const Error& error) {
    print_error(error);
  }
}

void check_router(const PickOptions& options) {
  const BenchOptions& bench = options.bench;
  if (!bench.eval || bench.targets.size() != 2)
    throw Error("--router learns from the grades of two targets.",
                "Write it like tokenpace pick FAST STRONG --eval cases.csv --router router.json.");
  if (*options.router == "-" || options.router == bench.html)
    throw Error("--router needs a file of its own.", "Name one.");
  check_output(
      "--router", options.router,
      {*bench.eval, bench.prompts.value_or(""), bench.target.config.value_or("tokenpace.toml")},
      bench.db);
}

ExitStatus pick_live(PickOptions& options) {
  BenchOptions& bench = options.bench;
  bench.conditions.stop_on_fail = bench.conditions.budget.has_value();
  bench.conditions.scheduled = true;  // unless a flag gives the load
  check_flags(bench);
  PageFile page = page_file_for(bench);
  const auto targets = bench.open_targets();
  Evaluations evaluations(options.evaluation, bench);
  std::optional<loadgen::Evaluator>& evaluator = evaluations.evaluator;
  std::optional<RouterFile> router;
  if (options.router) router.emplace(*options.router, evaluator->file());

  CandidateSet candidate_set;
  std::vector<loadgen::BenchmarkSpec> plan = plan_specs(bench, targets);
  std::erase_if(plan, [&](loadgen::BenchmarkSpec& each) {
    each.one_of_many = true;
    if (evaluator) each.conditions.quality.reset();
    return !router && candidate_set.leave_out_if_known_to_fail(each.conditions, options.rule);
  });
  if (plan.empty()) return show(candidate_set, {}, options, page);
  std::vector<loadgen::BenchmarkSpec> most = plan;
  for (const loadgen::BenchmarkSpec& each :
       evaluator ? std::span(plan) : std::span<loadgen::BenchmarkSpec>()) {
    loadgen::check_workload(most.emplace_back(evaluator->evaluation_for(each, {})).workload,
                            each.target_state->target);
  }
  if (auto judging = evaluator ? evaluator->judging(std::ssize(plan)) : std::nullopt)
    most.push_back(std::move(*judging));

  if (evaluator) print_note(evaluator->describe() + "\n\n");
  LiveRun run(bench, Source::pick, most);
  if (!run.begin()) return ExitStatus::done;
  if (evaluator) evaluator->calibrate_judge(run.cost_limiter(), interrupted);
  run.on_record = [&](const Record& record) { candidate_set.add(record.result, record); };
  run.measure(plan);
  const std::vector<Candidate> measured = candidate_set.candidates(run.summary().results);
  if (router) train_router(*router, *evaluator, plan, run);
  for (std::size_t i = 0; evaluator && !router && i < plan.size() && !interrupted(); ++i) {
    if (!is_out(measured.at(i), options.rule))
      run.measure({evaluator->evaluation_for(plan[i], options.rule.min_quality)});
  }
  if (run.summary().results.empty()) return run.finish(ExitStatus::no_result);
  const ExitStatus status =
      show(candidate_set, run.summary(), options, page, router ? &*router : nullptr);
  return run.finish(router && !router->trained() ? ExitStatus::no_result : status);
}

}  // namespace

ExitStatus run_pick(PickOptions options) {
  BenchOptions& bench = options.bench;
  refuse_sweeps(bench, "pick");
  options.evaluation.settle(bench);
  if (options.router) check_router(options);
  hold_tasks_to_the_budget(bench);
  if (options.published) return pick_published(options);
  std::ranges::copy_if(bench.targets, std::back_inserter(options.runs), names_a_run);
  std::erase_if(bench.targets, names_a_run);
  refuse_mistyped_runs(bench.targets, bench.target);
  if (bench.targets.empty() == options.runs.empty()) {
    throw Error("pick needs either targets or runs.",
                "Write it like tokenpace pick sim/fast sim/mid --budget chat, or try --published.");
  }
  for (const std::string& name : bench.targets) {
    if (std::ranges::count(bench.targets, name) > 1)
      throw Error("a target is given twice.", "Give each once.");
  }
  return options.runs.empty() ? pick_live(options) : pick_stored(options);
}

}  // namespace tokenpace::pick
