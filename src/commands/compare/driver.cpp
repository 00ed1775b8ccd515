// The `compare` command.
#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "base/units.h"
#include "cli/bench_plan.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/live_run.h"
#include "cli/result_printer.h"
#include "cli/route_traffic.h"
#include "cli/stored_runs.h"
#include "commands/compare/comparison_stop.h"
#include "commands/compare/render.h"
#include "commands/compare/run_history.h"
#include "results/render/labels.h"

namespace tokenpace::cli {
namespace {

constexpr const char* compare_examples = R"(Exit status:
  0 same or faster, 1 a regression, 2 bad input, 3 undecided, 4 the first
  target answered nothing, 130 interrupted

With no --requests or --duration, two targets are measured until it is
decided: for at most 10 minutes each, and 300 requests where they are paid for.

Examples:
  tokenpace compare 3fa1c09b2e last
  tokenpace compare main.jsonl branch.jsonl --metric ttft.p95 --markdown
  tokenpace compare localhost:8001 localhost:8002 --concurrency 8)";

struct CompareFlags {
  BenchFlags bench;
  compare::CompareRule rule;
  bool markdown = false;
};

struct Sides {
  std::array<std::vector<compare::ComparedSide>, 2> results;
  results::RunSummary summary{.selection =
                                  results::RunSummary::Selection{}};  // of them all, for a page
  std::vector<std::string> labels;
};

// Adds each side's results to the summary.
void describe(Sides& sides) {
  for (std::size_t side = 0; side < 2; ++side) {
    results::RunSummary own;
    for (const compare::ComparedSide& result : sides.results.at(side))
      own.results.push_back(results::summarise(result.info, result.observations));
    for (const std::string& label : results::labels_of(own))
      sides.labels.push_back((side == 0 ? "Before: " : "After: ") + label);
    std::ranges::move(own.results, std::back_inserter(sides.summary.results));
  }
  sides.summary.run = sides.summary.selection->runs.front();
}

// The warnings of a side that say that its figures are not what they seem, each once.
void add_doubts(const Sides& sides, std::vector<Warning>& warnings) {
  constexpr std::string_view doubts =
      " already_cached prompts_reused cache_hits cache_misses growing_backlog load_not_reached "
      "uneven_ranks paced short_outputs buffered_stream no_visible_output clients_left ";
  for (std::size_t i = 0; const results::ResultSummary& result : sides.summary.results) {
    const std::string side = i++ < sides.results[0].size() ? "(Before) " : "(After) ";
    for (const auto& [code, message] : result.warnings) {
      const bool said = std::ranges::any_of(warnings, [&, &name = code](const Warning& earlier) {
        return earlier.code == name && earlier.message.starts_with(side);
      });
      if (!said && contains(doubts, fmt::format(" {} ", code)))
        warnings.push_back({code, side + message});
    }
  }
}

ExitStatus show(Sides& sides, const CompareFlags& flags, PageFile& file) {
  compare::Comparison comparison =
      compare::compare_results(sides.results[0], sides.results[1], flags.rule);
  describe(sides);
  add_doubts(sides, comparison.warnings);
  const std::string json = compare::render_comparison_json(comparison);
  if (flags.bench.json) {
    print_result(json);
  } else {
    print_result(flags.markdown ? compare::render_comparison_markdown(comparison)
                                : compare::render_comparison(comparison, result_style()));
  }
  print_warnings(comparison.warnings);
  const auto page = [&] {
    results::Page made = results::page_of(sides.summary, "compare")
                             .with(headline_of(comparison), comparison.warnings, json);
    made.labels = sides.labels;
    return made;
  };
  const compare::Shift verdict = comparison.deciding().verdict;
  const ExitStatus unless_slower =
      verdict == compare::Shift::undecided ? ExitStatus::undecided : ExitStatus::done;
  return file.write(page, sides.summary,
                    verdict == compare::Shift::slower ? ExitStatus::missed : unless_slower);
}

ExitStatus compare_stored(const CompareFlags& flags) {
  refuse_measuring_flags(flags.bench, "two stored runs");
  PageFile page = page_file_for(flags.bench, flags.bench.targets);
  Sides sides;
  std::vector<Run>& runs = sides.summary.selection->runs;
  std::array<std::vector<StoredRun>, 2> opened;
  for (std::size_t side = 0; side < 2; ++side) {
    opened.at(side) = open_runs(flags.bench.targets[side], flags.bench.db);
    for (const StoredRun& stored : opened.at(side)) {
      if (std::ranges::count(runs, stored.run.id, &Run::id) == 0) runs.push_back(stored.run);
    }
  }
  for (std::size_t side = 0; side < 2; ++side) {
    for (const StoredRun& stored : opened.at(side)) {
      std::vector<compare::ComparedSide>& results = sides.results.at(side);
      if (stored.run.source == "serve") {
        // A chat's time holds its user's pauses, so it gates only where it is asked to.
        const bool timed =
            std::ranges::count(flags.rule.gates, Metric::task, &compare::Figure::metric) > 0;
        std::ranges::move(
            traffic_by_route(stored, timed ? stored.task_times() : results::TaskTimes{}),
            std::back_inserter(results));
        continue;
      }
      for (const ResultInfo& info : stored.results) {
        results.push_back({stored.run.id, info, stored.observe(info),
                           compare::history_of(info.conditions, *stored.store, runs)});
      }
    }
  }
  return show(sides, flags, page);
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
        std::max<std::int64_t>(
            {300, 30 * conditions.callers(), std::llround(75 * conditions.rate.value_or(0))}) *
        conditions.steps.value_or(1);
  }
}

// Fewer than two, after an interrupt.
std::vector<compare::ComparedSide> measure_pair(LiveRun& run,
                                                std::vector<loadgen::BenchmarkSpec> two,
                                                const compare::CompareRule& rule,
                                                double share_of_risk) {
  std::vector<compare::ComparedSide> sides(2, {.run = run.summary().run.id});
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
        return own.failed() >= 20 * sides[i].info.conditions.callers() ||
               (!target_states.at(i)->met && others >= 5);
      };
  compare::ComparisonStop stop(rule, share_of_risk);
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
  const auto answered = [](const compare::ComparedSide& side) {
    return side.observations.succeeded() > 0;
  };
  const auto failed = [](const compare::ComparedSide& side) {
    return side.observations.failed() > 0 && !side.observations.met_quota();
  };
  const auto& [before, after] = sides.results;
  return std::ranges::any_of(before, answered) &&
         (std::ranges::any_of(after, answered) || std::ranges::any_of(after, failed));
}

ExitStatus compare_live(CompareFlags& flags) {
  BenchFlags& bench = flags.bench;
  compare::CompareRule& rule = flags.rule;
  refuse_mistyped_runs(bench.targets, bench.target);
  if (rule.drift) {
    throw Error("--drift is for stored runs: two targets are measured at the same time.",
                "Leave it out.");
  }
  rule.until_decided = !bench.conditions.max_requests && !bench.conditions.max_tasks &&
                       !bench.duration && !bench.trace;
  if (rule.until_decided) bench.duration = compare::ComparisonStop::most_time;
  check_flags(bench);
  PageFile page = page_file_for(bench);
  const auto targets =
      open_targets(bench.targets, bench.target, bench.conditions.seed, !bench.dry_run);
  std::vector<loadgen::BenchmarkSpec> plan = plan_specs(bench, targets);
  if (rule.until_decided) cap_requests_that_cost(plan);
  LiveRun run(bench, "compare", plan);
  if (!run.begin()) return ExitStatus::done;

  Sides sides;
  sides.summary.selection->runs = {run.summary().run};
  for (std::size_t from = 0; from < plan.size() && !interrupted(); from += 2) {
    std::vector<compare::ComparedSide> pair =
        measure_pair(run, {plan[from], plan[from + 1]}, rule, 2 / static_cast<double>(plan.size()));
    for (std::size_t side = 0; side < pair.size(); ++side)
      sides.results.at(side).push_back(std::move(pair[side]));
  }
  print_stillborn(run.summary().results);
  if (can_be_compared(sides)) return run.finish(show(sides, flags, page));
  return run.finish(page.write([&] { return results::page_of(run.summary(), "bench"); },
                               run.summary(), ExitStatus::no_result));
}

ExitStatus run_compare(CompareFlags& flags) {
  const std::vector<std::string>& names = flags.bench.targets;
  if (names.size() != 2) {
    throw Error("compare needs two runs, or two targets.",
                "Write it like tokenpace compare main.jsonl last, or with last:TARGET for a part "
                "of a run.");
  }
  if (flags.markdown && flags.bench.json)
    throw Error("--markdown cannot go with --json.", "Leave one of them out.");
  const auto runs = std::ranges::count_if(names, names_a_run);
  if (runs == 0) return compare_live(flags);
  if (runs == 1) {
    throw Error(fmt::format("\"{}\" is neither a run's id nor a file, and the other side is.",
                            printable(names[names_a_run(names[0]) ? 1 : 0])),
                "Give two runs or two targets. To set a target against a run, bench it and compare "
                "with last.");
  }
  return compare_stored(flags);
}

}  // namespace

Command compare_command() {
  auto flags = std::make_shared<CompareFlags>();
  compare::CompareRule& rule = flags->rule;
  const auto set_tolerance = [&rule](Text name, Text text) {
    rule.tolerance = parse_share(name, text);
    if (rule.tolerance >= 1)
      throw Error(name + " must be under 100%.", "Write it like 5% or 0.05.");
  };
  const auto add_gates = [&rule](Text /*name*/, Text text) {
    for (const compare::Figure& figure : compare::parse_figures(text)) {
      if (std::ranges::count(rule.gates, figure) == 0) rule.gates.push_back(figure);
    }
  };
  return {
      .name = "compare",
      .summary = "Say whether two runs, or two targets, really differ",
      .examples = compare_examples,
      .groups = groups_with(
          flags->bench,
          {{"RUN", "",
            "Before and after: two runs (an id, last or a file of\nrecords), or two targets to "
            "measure alternately",
            texts_into(flags->bench.targets), true},
           {"--tolerance", "SHARE", "Ignore a change smaller than this (default 5%)",
            set_tolerance},
           {"--drift", "SHARE",
            "How much two stored runs may differ with nothing\nchanged (default: learnt from "
            "earlier runs, or 16%)",
            [&rule](Text name, Text text) { rule.drift = parse_share(name, text); }},
           {"--metric", "NAME",
            "The figure that decides the verdict, such as\nttft.p95; may be repeated", add_gates,
            true},
           {"--markdown", "", "Print a comment for a pull request", switch_on(flags->markdown)}},
          {"--capacity", "--up-to"}),
      .run = [flags] { return run_compare(*flags); }};
}

}  // namespace tokenpace::cli
