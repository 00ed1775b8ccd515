#include "commands/compare/driver.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/lists.h"
#include "commands/common/bench_plan.h"
#include "commands/common/console.h"
#include "commands/common/live_run.h"
#include "commands/common/result_printer.h"
#include "commands/common/stored_runs.h"
#include "commands/compare/comparison_stop.h"
#include "commands/compare/render.h"
#include "commands/compare/stored_sides.h"
#include "commands/compare/trials.h"
#include "model/source.h"
#include "model/warning_code.h"
#include "results/render/labels.h"

namespace tokenpace::compare {
namespace {

struct Sides {
  std::array<std::vector<ComparedSide>, 2> results;
  results::RunSummary summary{.selection =
                                  results::RunSummary::Selection{}};  // of them all, for a page
  std::vector<std::string> labels;
};

// Adds each side's results to the summary.
void describe(Sides& sides) {
  for (std::size_t side = 0; side < 2; ++side) {
    results::RunSummary own;
    for (const ComparedSide& result : sides.results.at(side))
      own.results.push_back(results::summarise(result.info, result.observations));
    for (const std::string& label : results::labels_of(own))
      sides.labels.push_back((side == 0 ? "Before: " : "After: ") + label);
    std::ranges::move(own.results, std::back_inserter(sides.summary.results));
  }
  sides.summary.run = sides.summary.selection->runs.front();
}

// The warnings of a side that say that its figures are not what they seem, each once.
void add_doubts(const Sides& sides, std::vector<Warning>& warnings) {
  const auto is_doubt = [](const Warning& warning) {
    using enum WarningCode;
    return has_code(warning, already_cached, prompts_reused, cache_hits, cache_misses,
                    growing_backlog, load_not_reached, uneven_ranks, paced, short_outputs,
                    capped_outputs, buffered_stream, no_visible_output, clients_left);
  };
  for (std::size_t i = 0; const results::ResultSummary& result : sides.summary.results) {
    const std::string side = i++ < sides.results[0].size() ? "(Before) " : "(After) ";
    for (const Warning& warning : result.warnings) {
      const bool said = std::ranges::any_of(warnings, [&](const Warning& earlier) {
        return earlier.code == warning.code && earlier.message.starts_with(side);
      });
      if (!said && is_doubt(warning)) warnings.push_back({warning.code, side + warning.message});
    }
  }
}

ExitStatus show(Sides& sides, const CompareOptions& options, PageFile& file) {
  Comparison comparison = compare_results(sides.results[0], sides.results[1], options.rule);
  describe(sides);
  add_doubts(sides, comparison.warnings);
  const std::string json = render_comparison_json(comparison);
  if (options.bench.json) {
    print_result(json);
  } else {
    print_result(options.markdown ? render_comparison_markdown(comparison)
                                  : render_comparison(comparison, result_style()));
  }
  print_warnings(comparison.warnings);
  const auto page = [&] {
    results::Page made = results::page_of(sides.summary, "compare")
                             .with(headline_of(comparison), comparison.warnings, json);
    made.labels = sides.labels;
    return made;
  };
  const Shift verdict = comparison.deciding().verdict;
  const ExitStatus unless_slower =
      verdict == Shift::undecided ? ExitStatus::undecided : ExitStatus::done;
  return file.write(page, sides.summary,
                    verdict == Shift::slower ? ExitStatus::missed : unless_slower);
}

ExitStatus compare_stored(const CompareOptions& options) {
  refuse_measuring_flags(options.bench, "two stored runs");
  const std::vector<SideName> names = map_to_vector(options.bench.targets, side_named);
  PageFile page = page_file_for(options.bench, map_to_vector(names, &SideName::run));
  Sides sides;
  std::vector<Run>& runs = sides.summary.selection->runs;
  std::array<std::vector<StoredRun>, 2> opened;
  for (std::size_t side = 0; side < 2; ++side) {
    opened.at(side) =
        open_runs(names[side].run, options.bench.db, attributes_named({}, {names[side].where}));
    for (const StoredRun& stored : opened.at(side)) {
      add_once(runs, stored.run, &Run::id);
    }
  }
  for (std::size_t side = 0; side < 2; ++side) {
    const SideFilter filter(names[side].where, opened.at(side));
    sides.results.at(side) = sides_of(opened.at(side), filter, options.rule, runs);
  }
  return show(sides, options, page);
}

// What may cost money has a cap on requests, from which the estimate is made.
void cap_requests_that_cost(std::vector<loadgen::BenchmarkSpec>& plan) {
  if (std::ranges::none_of(plan, [](const loadgen::BenchmarkSpec& each) {
        return each.target_state->target.hosted || each.target_state->target.price;
      }))
    return;
  for (loadgen::BenchmarkSpec& spec : plan) {
    // Under a heavy load, it takes more to cover a minute.
    Conditions& conditions = spec.conditions;
    conditions.max_requests =
        std::max<std::int64_t>({300, 30 * conditions.virtual_users(),
                                std::llround(75 * conditions.rate.value_or(0))}) *
        conditions.steps.value_or(1);
  }
}

// A repeated prompt comes from the cache, and would hide a slower prefill.
void keep_repeats_cold(std::vector<loadgen::BenchmarkSpec>& plan) {
  static constexpr std::int64_t usual_requests = 2'000;
  const auto repeats = [](const loadgen::BenchmarkSpec& spec) {
    const Conditions& limits = spec.conditions;
    const auto& file = spec.workload.prompts;
    return file && !limits.trace && limits.generates() &&
           std::cmp_greater(limits.max_requests.value_or(usual_requests) + limits.warmup,
                            file->count);
  };
  if (std::ranges::none_of(plan, repeats)) return;
  for (loadgen::BenchmarkSpec& spec : plan) spec.conditions.cache_mode = "cold";
}

// Fewer than two, after an interrupt.
std::vector<ComparedSide> measure_pair(LiveRun& run, std::vector<loadgen::BenchmarkSpec> two,
                                       const CompareRule& rule, double share_of_risk) {
  std::vector<ComparedSide> sides(2, {.run = run.summary().run.id});
  const std::int64_t first = std::ssize(run.summary().results);
  run.on_start = [&](const ResultInfo& info) { sides.at(info.index - first).info = info; };
  run.on_record = [&](const Record& record) {
    sides.at(record.result - first).observations.add(record);
  };
  // A target that answers nothing settles it at once. One that failed calibration may send no more.
  const auto is_down =
      [&, target_states = std::array{two[0].target_state, two[1].target_state}](std::size_t i) {
        const results::Observations& own = sides[i].observations;
        const std::int64_t others = sides[1 - i].observations.requests();
        if (own.succeeded() > 0 || own.failed() == 0 || others == 0) return false;
        return own.failed() >= 20 * sides[i].info.conditions.virtual_users() ||
               (!target_states.at(i)->met && others >= 5);
      };
  ComparisonStop stop(rule, share_of_risk);
  for (loadgen::BenchmarkSpec& spec : two) {
    if (!rule.until_decided) break;
    spec.enough = [&] { return is_down(0) || is_down(1) || stop.enough(sides[0], sides[1]); };
  }
  const std::span<const results::ResultSummary> results = run.measure(std::move(two));
  run.on_start = nullptr;
  run.on_record = nullptr;
  sides.resize(results.size());
  for (std::size_t side = 0; side < sides.size(); ++side) {
    sides[side].info = results[side].info;
    sides[side].observations.close();
  }
  return sides;
}

// A second target that fails all its requests is a regression, unless the user's quota refused
// them.
bool can_be_compared(const Sides& sides) {
  const auto answered = [](const ComparedSide& side) { return side.observations.succeeded() > 0; };
  const auto failed = [](const ComparedSide& side) {
    return side.observations.failed() > 0 && !side.observations.met_quota();
  };
  const auto& [before, after] = sides.results;
  return std::ranges::any_of(before, answered) &&
         (std::ranges::any_of(after, answered) || std::ranges::any_of(after, failed));
}

ExitStatus compare_live(CompareOptions& options) {
  BenchOptions& bench = options.bench;
  CompareRule& rule = options.rule;
  refuse_mistyped_runs(bench.targets, bench.target);
  if (rule.drift) {
    throw Error("--drift is for stored runs: two targets are measured at the same time.",
                "Leave it out.");
  }
  rule.until_decided = !bench.conditions.max_requests && !bench.conditions.max_tasks &&
                       !bench.duration && !bench.trace;
  if (rule.until_decided) bench.duration = ComparisonStop::most_time;
  check_flags(bench);
  PageFile page = page_file_for(bench);
  const auto targets = bench.open_targets();
  std::vector<loadgen::BenchmarkSpec> plan = plan_specs(bench, targets);
  if (rule.until_decided) cap_requests_that_cost(plan);
  if (bench.cache.empty()) keep_repeats_cold(plan);
  LiveRun run(bench, Source::compare, plan);
  if (!run.begin()) return ExitStatus::done;

  Sides sides;
  sides.summary.selection->runs = {run.summary().run};
  for (std::size_t from = 0; from < plan.size() && !interrupted(); from += 2) {
    std::vector<ComparedSide> pair =
        measure_pair(run, {plan[from], plan[from + 1]}, rule, 2 / static_cast<double>(plan.size()));
    for (std::size_t side = 0; side < pair.size(); ++side)
      sides.results.at(side).push_back(std::move(pair[side]));
  }
  print_why_all_failed(run.summary().results);
  if (can_be_compared(sides)) return run.finish(show(sides, options, page));
  return run.finish(page.write(run.summary(), ExitStatus::no_result));
}

}  // namespace

ExitStatus run_compare(CompareOptions& options) {
  const std::vector<std::string>& names = options.bench.targets;
  if (names.size() == 1 && (names.front() == "all" || names_a_run(names.front())))
    return compare_trials(options);
  if (names.size() != 2) {
    throw Error("compare needs two runs, or two targets.",
                "Write it like tokenpace compare main.jsonl last, or with last:TARGET or "
                "last:KEY=VALUE for a part of a run.");
  }
  if (options.markdown && options.bench.json)
    throw Error("--markdown cannot go with --json.", "Leave one of them out.");
  const auto runs = std::ranges::count_if(names, names_a_run);
  if (runs == 0) return compare_live(options);
  if (runs == 1) {
    throw Error(fmt::format("\"{}\" is neither a run's id nor a file, and the other side is.",
                            printable(names[names_a_run(names[0]) ? 1 : 0])),
                "Give two runs or two targets. To set a target against a run, bench it and compare "
                "with last.");
  }
  return compare_stored(options);
}

}  // namespace tokenpace::compare
