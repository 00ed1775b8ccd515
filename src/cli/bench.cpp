#include "cli/bench.h"

#include <fmt/format.h>

#include <algorithm>

#include <cmath>
#include <filesystem>
#include "cli/bench_plan.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/result_printer.h"
#include "cli/spend_guard.h"
#include "cli/stored_runs.h"
#include "core/random.h"
#include "experiments/capacity_search.h"
#include "experiments/measurement.h"
#include "report/overview.h"
#include "report/progress_line.h"
#include "store/recorder.h"

namespace tokenpace::cli {
namespace {

constexpr const char* examples = R"(Budgets:
  A preset, clauses, or both. A clause limits ttft, ttfo, tpot, total, gap, tps
  or task for 95% of requests, unless it names a percentile. The presets are
  autocomplete, code, voice, moderation, translation, chat, review, debug,
  document, report, batch and research.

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
  tokenpace bench sim/fast --steps 20 --tool-time 150ms --concurrency 8)";

Tags parse_tags(const std::vector<std::string>& texts) {
  Tags tags;
  for (const std::string& text : texts) {
    const std::size_t equals = checked_label("--tag", text).find('=');
    if (equals == std::string::npos || equals == 0) {
      throw Error(fmt::format("--tag \"{}\" is not KEY=VALUE.", text),
                  "Write it like --tag gpu=h100.");
    }
    tags[text.substr(0, equals)] = text.substr(equals + 1);
  }
  return tags;
}

// A search goes looking for a load at which nothing succeeds.
bool in_vain(const RunSummary& summary, bool searching) {
  const auto& results = summary.results;
  const auto none = [](const ResultSummary& result) { return result.succeeded == 0; };
  const auto all_failed = [&](const ResultSummary& result) {
    return none(result) && result.failed > 0;
  };
  return std::ranges::all_of(results, none) ||
         (!searching && std::ranges::any_of(results, all_failed));
}

ExitStatus status_of(const RunSummary& summary, bool searching, bool saved) {
  if (interrupted()) return ExitStatus::interrupted;
  if (!saved || in_vain(summary, searching)) return ExitStatus::no_result;
  if (summary.verdict() == Verdict::fail) return ExitStatus::missed;
  return summary.verdict() == Verdict::undecided ? ExitStatus::undecided : ExitStatus::done;
}

// Measures a plan, showing and saving as it goes.
class BenchRun {
 public:
  BenchRun(const BenchFlags& flags, const std::vector<Measurement>& plan, SpendGuard& guard,
           RunSummary& summary, Recorder& recorder, ResultPrinter& printer)
      : flags_(flags),
        plan_(plan),
        guard_(guard),
        summary_(summary),
        recorder_(recorder),
        printer_(printer) {}
  ~BenchRun() { print_note(line_.clear()); }
  BenchRun(const BenchRun&) = delete;
  BenchRun& operator=(const BenchRun&) = delete;

  void run() {
    const std::size_t targets = flags_.targets.size();
    for (std::size_t from = 0; from < plan_.size() && !interrupted(); from += targets) {
      const std::span together = std::span(plan_).subspan(from, targets);
      if (flags_.capacity) {
        search(together);
      } else {
        measure_together({together.begin(), together.end()});
      }
    }
    if (plan_.front().one_of_many) print_note("\n");
  }

 private:
  void search(std::span<const Measurement> starts) {
    constexpr double usual_most = 1'024;
    while (!interrupted()) {
      std::vector<Measurement> points;
      for (const Measurement& start : starts) {
        double most = flags_.up_to.value_or(usual_most);
        if (!start.conditions.rate)
          most = std::floor(std::min(most, static_cast<double>(start.most_open)));
        if (auto point = next_point(start, most, summary_.results))
          points.push_back(std::move(*point));
      }
      if (points.empty()) return;
      measure_together(std::move(points));
    }
  }

  void measure_together(std::vector<Measurement> measurements) {
    for (ResultSummary& result : measure(std::move(measurements), session_)) {
      recorder_.save(result.info);
      print_note(line_.clear());
      if (plan_.front().one_of_many) print_note(render_point(result, note_style()));
      summary_.results.push_back(std::move(result));
    }
  }

  void started(const ResultInfo& info) {
    print_note(line_.clear());
    guard_.check();
    recorder_.save(info);
    if (plan_.size() == 1 && !flags_.capacity) printer_.begin(info.conditions);
  }

  const BenchFlags& flags_;
  const std::vector<Measurement>& plan_;
  SpendGuard& guard_;
  RunSummary& summary_;
  Recorder& recorder_;
  ResultPrinter& printer_;
  ProgressLine line_{note_style(), now()};
  Session session_{
      .observer = {
          .on_start = [this](const ResultInfo& info) { started(info); },
          .on_records = [this](std::vector<Record> records) { recorder_.save(std::move(records)); },
          .on_progress =
              [this](const Progress& progress) { print_note(line_.update(progress, now())); },
          .interrupted = interrupted},
      .purse = Purse(flags_.max_cost)};
};

}  // namespace

ExitStatus run_bench(const BenchFlags& flags, const std::string& source) {
  if (flags.targets.empty()) {
    throw Error("bench needs a target.",
                "Give your endpoint, as in tokenpace bench localhost:8080, or try sim/fast.");
  }
  if (flags.records == "-") {
    throw Error("--records cannot be standard output, where the result goes.",
                "Name a file, or use tokenpace runs export last afterwards.");
  }
  for (const auto& input : {flags.prompts, flags.trace, flags.target.prices, flags.target.config}) {
    if (std::error_code error;
        !input || !flags.records || !std::filesystem::equivalent(*input, *flags.records, error))
      continue;
    throw Error(fmt::format("--records would overwrite {}, which this run reads.", *input),
                "Name another file.");
  }
  check_together(flags);
  RunSummary summary{.run = {.id = fmt::format("{:010x}", fresh_seed() >> 24U),
                             .source = source,
                             .started_at = wall_now(),
                             .tags = parse_tags(flags.tags)}};
  const std::vector<OpenTarget> targets =
      open_targets(flags.targets, flags.target, flags.conditions.seed, !flags.dry_run);
  const std::vector<Measurement> plan = plan_measurements(flags, targets);
  SpendGuard guard(flags, plan);
  if (flags.dry_run) {
    guard.print_dry_run();
    return ExitStatus::done;
  }

  Recorder recorder(summary.run, database_path(flags.db), flags.records);
  guard.check();
  ResultPrinter printer(flags.json);
  catch_interrupts();
  BenchRun(flags, plan, guard, summary, recorder, printer).run();
  const bool printed = printer.finish(summary);

  const Recorder::Outcome stored = recorder.finish();
  for (const Error& error : stored.errors) {
    print_error(Error(std::string("the results were not all saved: ") + error.what(), error.fix()));
  }
  const ExitStatus status = status_of(summary, flags.capacity, printed && stored.errors.empty());
  if (stored.in_database && status != ExitStatus::no_result) {
    const auto cost = summary.cost_usd();
    const std::string spent =
        cost ? fmt::format(" It cost {}, by the usage reported.", format_usd(*cost)) : "";
    print_note("\n" + note_style().paint(Ink::dim, "Saved as run " + summary.run.id + "." + spent) +
               "\n");
  }
  return status;
}

Command bench_command() {
  auto flags = std::make_shared<BenchFlags>();
  return {.name = "bench",
          .summary = "Measure an endpoint; with --budget, give a verdict",
          .examples = examples,
          .groups = groups_of(*flags),
          .run = [flags] { return run_bench(*flags, "bench"); }};
}

}  // namespace tokenpace::cli
