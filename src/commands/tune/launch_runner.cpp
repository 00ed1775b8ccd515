// Runs the search of `tune`: launches each variant, stores it and shows the outcome.
#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "base/hash.h"
#include "base/lists.h"
#include "commands/common/bench_plan.h"
#include "commands/common/console.h"
#include "commands/common/live_run.h"
#include "commands/common/result_printer.h"
#include "commands/common/stored_runs.h"
#include "commands/common/typed_command.h"
#include "commands/tune/driver.h"
#include "commands/tune/journal.h"
#include "commands/tune/launch_progress.h"
#include "commands/tune/launcher.h"
#include "commands/tune/render.h"
#include "commands/tune/wording.h"
#include "loadgen/runner/workload_notes.h"

namespace tokenpace::tune {
namespace {

std::string fingerprint_of(const BenchOptions& bench, const Variants& variants) {
  std::string text = typed_command().value_or("") + variants.fingerprint() +
                     join(bench.target.settings.extra_bodies, "");
  for (const auto& file : {bench.prompts, bench.trace, bench.eval})
    text += stamped(file.value_or(""));
  std::error_code error;
  std::set<std::string> in_a_folder;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(bench.prompts.value_or(""), error))
    in_a_folder.insert(stamped(entry.path()));
  for (const std::string& file : in_a_folder) text += file;
  return fmt::format("{:016x}", hash_of(text));
}

std::optional<Run> run_to_resume(const TuneOptions& options, const std::string& fingerprint) {
  const auto database = store::Database::open_existing(database_path(options.bench.db));
  const auto earlier = database ? find_search(*database, fingerprint) : std::nullopt;
  if (options.resume && !earlier) {
    throw Error("no search is stored for this command, with these files as they are now.",
                "Give the same flags as before, or leave out --resume to start afresh.");
  }
  if (options.resume) return earlier->run;
  if (earlier && !earlier->finished) {
    print_note(
        fmt::format("Starting afresh. With --resume, this command would go on with run {}.\n",
                    earlier->run.id));
  }
  return std::nullopt;
}

// Runs the launches that a search asks for, and stores their results.
class LaunchRunner {
 public:
  LaunchRunner(Journal& journal, LaunchHistory& history, const LaunchSetup& setup)
      : run_(setup.run), journal_(journal), history_(history), setup_(setup) {
    run_.logs_progress = false;
    run_.on_record = [this](const Record& record) { records_.push_back(record); };
  }

  bool launch(const LaunchRequest& request) {
    if (interrupted()) return false;
    print_note(progress_.before(request, setup_.workload));
    const std::size_t before = run_.summary().results.size();
    records_.clear();
    Launch done = tune::launch(request, setup_);
    if (interrupted()) return false;
    const auto results = std::span(run_.summary().results).subspan(before);
    done.first_result = static_cast<std::int64_t>(before);
    done.results = std::ssize(results);
    keep([&] { journal_.note(done, history_.launches().size()); });
    history_.add(std::move(done), results, records_);
    print_note(LaunchProgress::after(history_.launches().back()));
    return true;
  }

  // A store that has filled up must not cost the user the search.
  void keep(const std::function<void()>& save) {
    try {
      if (!unsaved) save();
    } catch (const Error& error) {
      print_error(error);
      unsaved = true;
    }
  }

  bool unsaved = false;

 private:
  LiveRun& run_;
  Journal& journal_;
  LaunchHistory& history_;
  const LaunchSetup& setup_;
  LaunchProgress progress_;
  std::vector<Record> records_;
};

ExitStatus status_of(const Tuning& tuning) {
  if (!tuning.reference) return ExitStatus::no_result;
  return status_of_a_choice(!tuning.ranked.empty(), !tuning.undecided.empty());
}

ExitStatus show(const Tuning& tuning, const Run& run, bool as_json, PageFile& file) {
  const results::RunSummary summary = summary_of(tuning, run);
  const std::string json = render_tuning_json(tuning, summary);
  if (!as_json) print_note("\n");
  print_result(as_json ? json : render_tuning(tuning, result_style()));
  print_warnings(tuning.warnings);
  const auto labels = map_to_vector(summary.results, [](const results::ResultSummary& result) {
    return result.info.conditions.target;
  });
  const auto page = [&] {
    return results::Page{.kind = "tune",
                         .headline = headline_of(tuning),
                         .facts = facts_of(tuning),
                         .warnings = tuning.warnings,
                         .json = json,
                         .labels = labels};
  };
  return file.write(page, summary, status_of(tuning));
}

}  // namespace

ExitStatus run_search(const TuneOptions& options, Variants variants) {
  const BenchOptions& bench = options.bench;
  check_output("--records", bench.records, {*options.recipe}, bench.db);
  PageFile page = page_file_for(bench, {*options.recipe});
  std::vector<OpenTarget> stand_in(1);
  stand_in[0].target_state = target_state_at({.variant = "the engine", .port = 1}, bench);
  loadgen::BenchmarkSpec usual = plan_specs(bench, stand_in).front();
  Evaluations evaluations(options.evaluation, bench);
  std::optional<loadgen::Evaluator>& evaluator = evaluations.evaluator;
  if (evaluator)
    loadgen::check_workload(evaluator->evaluation_for(usual, {}).workload,
                            usual.target_state->target);

  catch_interrupts();
  std::vector<Warning> warnings = check_recipe(variants);
  if (interrupted()) return ExitStatus::interrupted;
  const Conditions& given = usual.conditions;
  const SearchPlan plan{
      .rule = {*options.aim, pick::latency_metric_of(usual.conditions), options.min_quality},
      .evaluations = evaluator.has_value(),
      .grid = options.grid,
      .rounds = options.rounds.value_or(4),
      .leaders = options.leaders.value_or(2),
      .confirms =
          given.budget && !given.max_requests && !given.max_tasks && !given.max_duration_ms};
  if (const auto warning = too_few_to_pass(usual.conditions, plan)) warnings.push_back(*warning);
  if (bench.dry_run) {
    print_dry_run(variants, plan, warnings, bench.json);
    return ExitStatus::done;
  }

  const std::string fingerprint = fingerprint_of(bench, variants);
  // A value of --set is known to be a key only from the flag that it fills.
  typed_command() = redact(typed_command().value_or(""), variants.secrets());
  const std::optional<Run> resumed = run_to_resume(options, fingerprint);
  print_plan(variants, plan, warnings);
  std::vector<loadgen::BenchmarkSpec> judging;
  if (auto all = evaluator ? evaluator->judging(most_work(variants.recipe(), plan).evaluations)
                           : std::nullopt)
    judging.push_back(std::move(*all));
  LiveRun run(bench, Source::tune, judging);
  const Run identity = resumed.value_or(run.summary().run);
  Journal journal(database_path(bench.db), identity, fingerprint);
  LaunchHistory history;
  if (resumed) {
    run.resume({.run = identity, .results = journal.read_into(history)}, journal.last_record_id());
    print_note(fmt::format("Resuming run {}, after {} of them.\n", identity.id,
                           history.launches().size()));
  }
  run.begin();
  if (evaluator) evaluator->calibrate_judge(run.cost_limiter(), interrupted);

  if (!usual.conditions.seed) usual.conditions.seed = hash_of(identity.id) >> 33U;
  const LaunchWorkload workload(usual, bench.up_to, plan, history);
  const LaunchSetup setup{.variants = variants,
                          .workload = workload,
                          .evaluator = evaluator ? &*evaluator : nullptr,
                          .min_quality = options.min_quality,
                          .bench = bench,
                          .run = run};
  LaunchRunner launch_runner(journal, history, setup);
  const SearchProgress search_progress = search(
      variants.recipe(), plan, history,
      [&](const LaunchRequest& request) { return launch_runner.launch(request); },
      [&](const Choices& choices) { return command_line(variants.command(choices)); });
  if (search_progress.finished) launch_runner.keep([&] { journal.note_the_end(); });

  Tuning tuning = tuning_of(history, search_progress, plan.rule);
  append_all(tuning.warnings, warnings);
  const ExitStatus status = show(tuning, identity, bench.json, page);
  print_files_made(variants);
  return run.finish(launch_runner.unsaved ? ExitStatus::no_result : status);
}

}  // namespace tokenpace::tune
