#include "cli/bench.h"

#include <algorithm>

#include "cli/bench_plan.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/live_run.h"
#include "cli/ranks.h"
#include "cli/result_printer.h"
#include "loadgen/distributed/leader.h"
#include "loadgen/runner/capacity_search.h"
#include "results/render/labels.h"
#include "results/render/overview.h"

namespace tokenpace::cli {
namespace {

constexpr const char* bench_examples = R"(Budgets:
  A preset, clauses, or both. The clause ttft=300ms means that 95% of requests
  must get their first token within 300 ms; ttft.p99=300ms asks that of 99%.
    ttft   time to first token     ttfo  time to first output, after reasoning
    tpot   time per output token   tps   tokens per second (a minimum)
    total  time to the last token  gap   longest pause in a reply
    task   time for a whole agent task or conversation
  The presets are autocomplete, code, voice, moderation, translation, chat,
  review, debug, document, report, batch and research.

Providers:
  openai, azure, anthropic, gemini, groq, cerebras, sambanova, together,
  fireworks, mistral, deepseek, openrouter, bedrock and ollama. A final @low
  sets the reasoning effort.

Exit status:
  0 done or passed, 1 missed, 2 bad input, 3 undecided, 4 nothing succeeded
  or not saved, 130 interrupted

Examples:
  tokenpace bench localhost:8080 --budget voice
  tokenpace bench openai/gpt-4.1-mini groq/llama-3.1-8b-instant --budget chat
  tokenpace bench localhost:8000 --budget 'chat,ttfo.p99<2s' --capacity
  tokenpace bench localhost:8000 --input-tokens 1k,8k --cache cold,warm
  tokenpace bench localhost:8000 --prompts questions.csv --rate 5
  tokenpace bench localhost:8000 --trace monday.csv --window 9h..10h --speed 4
  tokenpace bench sim/fast --steps 20 --tool-time 150ms --concurrency 8
  mpirun -n 8 tokenpace bench gpu:8000 --rate 2k --cluster redis://head)";

// A search goes looking for a load at which nothing succeeds.
bool in_vain(const results::RunSummary& summary, bool searching) {
  const auto& results = summary.results;
  const auto none = [](const results::ResultSummary& result) { return result.succeeded == 0; };
  const auto all_failed = [&](const results::ResultSummary& result) {
    return none(result) && result.failed > 0;
  };
  return std::ranges::all_of(results, none) ||
         (!searching && std::ranges::any_of(results, all_failed));
}

bool lost_a_rank(const results::RunSummary& summary) {
  return std::ranges::any_of(summary.results, [](const results::ResultSummary& result) {
    return result.info.ending == StopReason::partial;
  });
}

bool may_go_on(const LiveRun& run) { return !interrupted() && !lost_a_rank(run.summary()); }

ExitStatus status_of(const results::RunSummary& summary, bool searching) {
  if (in_vain(summary, searching)) return ExitStatus::no_result;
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

ExitStatus run_bench(const BenchFlags& flags, const std::string& source,
                     const ClusterFlags& cluster) {
  if (flags.targets.empty()) {
    throw Error("bench needs a target.",
                "Give your endpoint, as in tokenpace bench localhost:8080, or try sim/fast.");
  }
  const std::optional<distributed::Settings> ranks = cluster_settings(cluster, flags);
  if (ranks && ranks->rank.index > 0) return run_follower(flags, *ranks);
  check_flags(flags);
  PageFile page = page_file_for(flags);
  const std::vector<OpenTarget> targets =
      open_targets(flags.targets, flags.target, flags.conditions.seed, !flags.dry_run);
  const std::vector<loadgen::BenchmarkSpec> plan =
      plan_specs(flags, targets, ranks ? std::optional(ranks->rank) : std::nullopt);
  std::optional<distributed::Leader> leader;
  LiveRun run(flags, source, plan);
  if (ranks && !flags.dry_run) {
    catch_interrupts();
    if (!leader.emplace(*ranks).gather(plan)) return ExitStatus::interrupted;
    run.lead(*leader);
  }
  if (!run.begin()) return ExitStatus::done;

  ResultPrinter printer(flags.json);
  if (plan.size() == 1 && !flags.capacity) {
    run.on_start = [&](const ResultInfo& info) { printer.begin(info.conditions); };
  }
  std::vector<Conditions> points;
  for (std::size_t i = 0; i < plan.size(); i += targets.size())
    points.push_back(plan[i].conditions);
  const std::vector<std::string> labels = results::labels_of(points);
  for (std::size_t from = 0; from < plan.size() && may_go_on(run); from += targets.size()) {
    run.unrun_points = results::unrun_points_note(labels, (from / targets.size()) + 1);
    const std::span together = std::span(plan).subspan(from, targets.size());
    if (flags.capacity) {
      search(run, together, flags.up_to);
    } else {
      measure_together(run, {together.begin(), together.end()});
    }
  }
  if (plan.front().one_of_many) print_note("\n");
  const bool printed = printer.finish(run.summary());
  const results::RunSummary& summary = run.summary();
  const ExitStatus status = printed ? status_of(summary, flags.capacity) : ExitStatus::no_result;
  return run.finish(
      page.write([&] { return results::page_of(summary, "bench"); }, summary, status));
}

Command bench_command() {
  auto flags = std::make_shared<BenchFlags>();
  flags->conditions.scheduled = true;  // unless a flag gives the load
  auto cluster = std::make_shared<ClusterFlags>();
  std::vector<FlagGroup> groups = groups_of(*flags);
  groups.insert(groups.end() - 1, cluster->for_ranks());
  return {.name = "bench",
          .summary = "Measure an endpoint; with --budget, give a verdict",
          .examples = bench_examples,
          .groups = std::move(groups),
          .run = [flags, cluster] { return run_bench(*flags, "bench", *cluster); }};
}

}  // namespace tokenpace::cli
