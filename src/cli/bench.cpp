#include "cli/bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/result_printer.h"
#include "cli/stored_runs.h"
#include "core/random.h"
#include "core/units.h"
#include "experiments/measurement.h"
#include "net/socket.h"
#include "report/progress_line.h"
#include "store/recorder.h"

namespace tokenpace::cli {
namespace {

constexpr const char* examples = R"(Budgets:
  A preset, clauses, or both. A clause limits ttft, ttfo, tpot, total, gap or
  tps for 95% of requests, unless it names a percentile. The presets are
  autocomplete, code, voice, moderation, translation, chat, review, debug,
  document, report, batch and research.

Exit status:
  0 done or passed, 1 missed, 2 bad input, 3 undecided, 4 nothing succeeded
  or not saved, 130 interrupted

Examples:
  tokenpace bench localhost:8080
  tokenpace bench localhost:8080 --budget voice
  tokenpace bench localhost:8000 --budget 'chat,ttfo.p99<2s' --concurrency 16
  tokenpace bench https://api.openai.com/v1 --model gpt-4.1-mini \
      --api-key-env OPENAI_API_KEY --budget ttft=300ms,tps=100
  tokenpace bench sim/fast --requests 200 --concurrency 8 --records out.csv)";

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

Conditions conditions_of(const BenchFlags& flags) {
  Conditions conditions = flags.conditions;
  std::optional<std::int64_t> preset_output;
  if (conditions.budget) {
    preset_output = parse_budget(checked_label("--budget", *conditions.budget)).output_tokens;
  }
  conditions.output_tokens =
      flags.output_tokens.value_or(preset_output.value_or(conditions.output_tokens));
  conditions.ramp_ms = to_ms(flags.ramp);
  if (flags.duration) conditions.max_duration_ms = to_ms(*flags.duration);
  conditions.threads = std::min(conditions.threads, conditions.concurrency);
  return conditions;
}

void check_open_files(const Conditions& conditions) {
  const std::int64_t needed =
      (conditions.concurrency * (conditions.simulated ? 2 : 1)) + (4 * conditions.threads) + 32;
  const std::int64_t limit = net::raise_open_file_limit();
  if (needed <= limit) return;
  throw Error(fmt::format("--concurrency {} needs {} open files, and this process may have {}.",
                          conditions.concurrency, format_count(needed), format_count(limit)),
              "Raise the hard limit (ulimit -Hn), or lower --concurrency.");
}

ExitStatus status_of(const RunSummary& summary, bool saved) {
  if (interrupted()) return ExitStatus::interrupted;
  const auto in_vain = [](const ResultSummary& result) { return result.succeeded == 0; };
  if (!saved || std::ranges::any_of(summary.results, in_vain)) return ExitStatus::no_result;
  if (summary.verdict() == Verdict::fail) return ExitStatus::missed;
  return summary.verdict() == Verdict::undecided ? ExitStatus::undecided : ExitStatus::done;
}

void measure_all(std::vector<Measurement> measurements, RunSummary& summary, Recorder& recorder,
                 ResultPrinter& printer) {
  ProgressLine line(note_style(), now());
  std::int64_t next_id = 0;
  const Observer observer{
      .on_start =
          [&](const ResultInfo& info) {
            recorder.save(info);
            print_note(line.clear());
            printer.begin(info.conditions);
          },
      .on_records =
          [&](std::vector<Record> records) {
            next_id += std::ssize(records);
            recorder.save(std::move(records));
          },
      .on_progress = [&](const Progress& progress) { print_note(line.update(progress, now())); },
      .interrupted = interrupted};
  for (Measurement& measurement : measurements) {
    measurement.first_id = next_id;
    try {
      summary.results.push_back(measure(std::move(measurement), observer));
    } catch (...) {
      print_note(line.clear());
      throw;
    }
    recorder.save(summary.results.back().info);
    print_note(line.clear());
    printer.end(summary.results.back());
    if (interrupted()) return;
  }
}

std::vector<FlagGroup> groups_of(BenchFlags& flags) {
  Conditions& conditions = flags.conditions;
  constexpr std::int64_t most_requests = 1'000'000'000;
  constexpr std::int64_t most_tokens = 10'000'000;
  return {
      {"Options",
       {{"TARGET", "",
         "A URL such as localhost:8080, or sim/fast, sim/mid,\nsim/frontier or sim/thinking",
         texts_into(flags.targets), true},
        {"--budget", "TEXT", "Give a verdict: voice, or ttft=300ms,tps=100",
         text_into(conditions.budget)}}},
      flags.target.group(),
      {"Requests",
       {{"--input-tokens", "N", "Prompt length by the server's count (500)",
         count_into(conditions.input_tokens, 1, most_tokens)},
        {"--output-tokens", "N", "Visible output (200, or the preset's)",
         count_into(flags.output_tokens, 1, most_tokens)},
        {"--reasoning-allowance", "N", "Room on top, for a model that reasons (2048)",
         count_into(flags.reasoning_allowance, 0, most_tokens)},
        {"--cache", "MODE", "cold: no prompt shares a prefix with any other",
         choice_into(conditions.cache_mode, {"cold"})}}},
      {"Load",
       {{"--concurrency", "N", "Callers, each with one request at a time (1)",
         count_into(conditions.concurrency, 1, 1'000'000)},
        {"--ramp", "TIME", "Spread the callers' first requests over this", time_into(flags.ramp)},
        {"--threads", "N", "Threads that send and time requests (1)",
         count_into(conditions.threads, 1, 256)},
        {"--connections", "MODE", "warm (default), or cold: a new one each time",
         choice_into(conditions.connections, {"warm", "cold"})},
        {"--seed", "N", "Fix the random timing of sim/ targets",
         count_into(conditions.seed, 0, std::int64_t{1} << 53U)}}},
      {"Limits (with none: until decided, or about 30 s without a budget)",
       {{"--requests", "N", "Send exactly this many",
         count_into(conditions.max_requests, 1, most_requests)},
        {"--duration", "TIME", "Send for this long; open requests then finish",
         time_into(flags.duration)},
        {"--timeout", "TIME", "For each request (2m, more if the budget needs)",
         time_into(flags.timeout)},
        {"--warmup", "N", "Extra requests first, left out of the figures",
         count_into(conditions.warmup, 0, most_requests)}}},
      {"Output",
       {json_flag(flags.json),
        {"--records", "FILE", "Write each request as JSON Lines, or CSV for .csv",
         text_into(flags.records)},
        {"--tag", "KEY=VALUE", "Label the run; may be repeated", texts_into(flags.tags), true},
        database_flag(flags.db)}}};
}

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
  RunSummary summary{.run = {.id = fmt::format("{:010x}", fresh_seed() >> 24U),
                             .source = source,
                             .started_at = wall_now(),
                             .tags = parse_tags(flags.tags)}};
  std::vector<Measurement> measurements;
  std::vector<std::unique_ptr<sim::Endpoint>> simulators;
  for (const std::string& name : flags.targets) {
    ResultInfo info{.index = std::ssize(measurements), .conditions = conditions_of(flags)};
    OpenTarget open = open_target(name, flags.target, info.conditions);
    check_open_files(info.conditions);
    simulators.push_back(std::move(open.simulator));
    measurements.push_back({.target = std::move(open.target),
                            .route = std::move(open.route),
                            .info = std::move(info),
                            .timeout = flags.timeout,
                            .reasoning_allowance = flags.reasoning_allowance});
  }

  Recorder recorder(summary.run, database_path(flags.db), flags.records);
  ResultPrinter printer(flags.json);
  catch_interrupts();
  measure_all(std::move(measurements), summary, recorder, printer);

  const bool printed = printer.finish(summary);
  const Recorder::Outcome stored = recorder.finish();
  for (const Error& error : stored.errors) {
    print_error(Error(std::string("the results were not all saved: ") + error.what(), error.fix()));
  }
  const ExitStatus status = status_of(summary, printed && stored.errors.empty());
  if (stored.in_database && status != ExitStatus::no_result) {
    print_note("\n" + note_style().paint(Ink::dim, "Saved as run " + summary.run.id + ".") + "\n");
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
