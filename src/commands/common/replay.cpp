#include "commands/common/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/units.h"
#include "commands/common/recorded_tasks.h"
#include "model/budget.h"
#include "store/import/results_file.h"

namespace tokenpace::inline commands {
namespace {

loadgen::TraceWindow window_of(const BenchOptions& options) {
  loadgen::TraceWindow window;
  if (options.window) {
    const std::string_view text = *options.window;
    const std::size_t dash = contains(text, "..") ? text.find("..") : text.find('-');
    const std::string_view from = dash == std::string_view::npos ? "" : text.substr(0, dash);
    const std::string_view to =
        dash == std::string_view::npos ? text : text.substr(dash + (text[dash] == '.' ? 2 : 1));
    if (!from.empty()) window.from = parse_duration("--window", from);
    if (!to.empty()) window.to = parse_duration("--window", to);
    if (window.to <= window.from) {
      throw Error(fmt::format("--window \"{}\" ends before it starts.", text),
                  "Write it like 10m..15m, 10m.. or, for the first five minutes, 5m.");
    }
  }
  if (const auto& requests = options.conditions.max_requests)
    window.most_rows = *requests + options.conditions.warmup;
  if (options.duration && options.conditions.warmup == 0) {
    window.longest =
        from_ms(std::min(to_ms(*options.duration) * options.conditions.speed.value_or(1), 1e12));
  }
  return window;
}

// A pipe can be read only once, so the file is opened here and handed on.
std::vector<StoredRun> runs_in(const InputFile& file) {
  const std::shared_ptr<store::Database> store = store::Database::temporary();
  store->transaction([&] { imports::read_results(file, *store); });
  std::vector<StoredRun> runs;
  for (const Run& run : store->runs()) runs.push_back({store, run, store->results(run.id)});
  return runs;
}

void note_sampling(loadgen::BenchmarkSpec& base, const std::vector<StoredRun>& runs,
                   const BenchOptions& options) {
  bool uneven = false;
  bool even = false;
  for (const StoredRun& stored : runs) {
    for (const ResultInfo& info : stored.results) {
      uneven = uneven || info.conditions.sampled;
      even = even || std::ranges::count(info.notes, "evenly_sampled", &Warning::code) > 0;
    }
  }
  if (!uneven && !even) return;
  base.conditions.sampled = uneven || !(options.conditions.speed || options.capacity);
  base.workload.notes.push_back(
      {"sampled", uneven ? "A sampler kept some of these tasks more readily than others, so they "
                           "are not the real load and there is no verdict. Replay traces from "
                           "before the sampler."
                         : "A sampler kept only a share of these tasks, so the real load is at a "
                           "higher speed: 10 for a share of a tenth. A verdict needs --speed."});
}

void note_changes(loadgen::BenchmarkSpec& base) {
  const loadgen::TaskTrace::Counts& counts = base.workload.tasks->counts();
  const auto note = [&](std::int64_t count, const char* noun, std::string_view text) {
    if (count > 0)
      base.workload.notes.push_back(
          {"rows_changed", fmt::format(fmt::runtime(text), count_of(count, noun))});
  };
  note(counts.cut_short, "task",
       "The recording has only a part of {} that failed or did not finish. Those calls are sent, "
       "but such a task cannot count towards a pass.");
  note(counts.guessed_calls, "call",
       "The recording lacks a length of {}. Each gets the p95 of those with its name, and its task "
       "cannot count towards a pass.");
  note(counts.other_calls, "call",
       "The replay has a pause in place of {} for embeddings, reranking or speech. If this server "
       "takes those too, its real load is higher.");
  note(std::ssize(counts.without_calls), "task", "Left out {} that called no text model.");

  // No target can change their times, and a pass without them would be too easy.
  for (const Clause& clause : parse_budget(base.conditions.budget.value_or("batch")).clauses) {
    const auto misses =
        std::ranges::count_if(counts.without_calls, [&](double ms) { return ms > clause.limit; });
    if (clause.metric != Metric::task ||
        static_cast<double>(misses) <=
            clause.allowed_miss_rate() * static_cast<double>(counts.without_calls.size()))
      continue;
    base.conditions.sampled = true;
    note(misses, "task",
         "Of those left out, {} missed the budget whatever the model does, so there is no verdict. "
         "See why with tokenpace explain --run.");
  }
}

void add_tasks_of(const std::vector<StoredRun>& runs, loadgen::BenchmarkSpec& base,
                  const BenchOptions& options) {
  Conditions& conditions = base.conditions;
  std::vector<loadgen::TaskRow> rows;
  for (const StoredRun& stored : runs)
    std::ranges::move(recorded_tasks(stored), std::back_inserter(rows));
  base.workload.tasks = std::make_shared<loadgen::TaskTrace>(
      std::move(rows), window_of(options), conditions.max_tasks.value_or(INT64_MAX),
      loadgen::TaskTrace::Chosen{!options.input_tokens.empty(), !options.output_tokens.empty()},
      printable(*options.trace));
  const loadgen::TaskTrace& trace = *base.workload.tasks;
  note_sampling(base, runs, options);
  note_changes(base);
  if (trace.counts().tasks == 0) return;
  conditions.max_tasks = std::ssize(trace.rows());
  conditions.tool_time_ms =
      to_millionths(trace.counts().pause_ms / static_cast<double>(trace.totals().count));
}

void read_trace(loadgen::BenchmarkSpec& base, const BenchOptions& options) {
  const std::string& name = *options.trace;
  std::error_code error;
  if (name != "-" && !std::filesystem::exists(name, error) && names_a_run(name)) {
    add_tasks_of(open_runs(name, options.db), base, options);
    return;
  }
  const InputFile file(name);
  if (imports::holds_tasks(file)) {
    add_tasks_of(runs_in(file), base, options);
    return;
  }
  if (!options.input_tokens.empty()) {
    throw Error(
        "--trace cannot go with --input-tokens: a file of lone calls gives its own requests.",
        "Leave one of them out.");
  }
  base.workload.trace =
      std::make_shared<loadgen::TraceFile>(loadgen::survey_trace(file, window_of(options)));
}

// Every speed of a search plays the same requests.
void check_searchable(loadgen::BenchmarkSpec& base) {
  constexpr std::int64_t fewest_to_pass = 59;
  base.conditions.max_duration_ms.reset();
  const bool by_task = base.conditions.has_tasks() &&
                       parse_budget(base.conditions.budget.value_or("")).limits_tasks();
  const std::int64_t count =
      by_task ? base.workload.tasks->counts().tasks : base.workload.replayed()->count;
  if (count >= fewest_to_pass) return;
  throw Error(fmt::format("--capacity can pass no speed on {}.",
                          count_of(count, by_task ? "task" : "request")),
              "A pass takes 59 at least, and one at p99 takes 299. Replay a longer trace.");
}

}  // namespace

void add_trace(loadgen::BenchmarkSpec& base, const BenchOptions& options) {
  Conditions& conditions = base.conditions;
  read_trace(base, options);
  const loadgen::TraceTotals& trace = *base.workload.replayed();
  if (trace.count <= conditions.warmup) {
    throw Error(
        fmt::format("--warmup would take all {} of the trace.", count_of(trace.count, "request")),
        "Lower it.");
  }
  conditions.trace = printable(*options.trace);
  conditions.speed = conditions.speed.value_or(1);
  if (to_ms(trace.last - trace.first) / *conditions.speed > to_ms(10 * 365 * 24h)) {
    throw Error("at that --speed the replay would take over ten years.", "Raise it.");
  }
  conditions.window_from_ms = to_ms(trace.first);
  conditions.window_to_ms = to_ms(trace.last);
  conditions.max_requests =
      conditions.has_tasks() ? std::nullopt : std::optional(trace.count - conditions.warmup);
  conditions.output_tokens.reset();
  if (options.capacity) check_searchable(base);
}

}  // namespace tokenpace::inline commands
