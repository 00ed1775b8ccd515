#include "commands/runs/driver.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/lists.h"
#include "base/units.h"
#include "commands/common/console.h"
#include "commands/common/result_printer.h"
#include "commands/common/stored_runs.h"
#include "results/render/json_parts.h"
#include "store/import/results_file.h"

namespace tokenpace::runs {
namespace {

struct Entry {
  Run run;
  store::Database::Counts counts;
  std::vector<std::string> targets;
  std::optional<std::string> budget;
};

std::vector<Entry> read_entries(const RunsOptions& options) {
  std::vector<Entry> entries;
  const auto database = store::Database::open_existing(database_path(options.db));
  if (!database) return entries;
  for (const Run& run : database->runs()) {
    Entry& entry = entries.emplace_back(Entry{.run = run, .counts = database->counts(run.id)});
    for (const ResultInfo& result : database->results(run.id)) {
      const std::string& target = result.conditions.target;
      add_once(entry.targets, target);
      if (!entry.budget) entry.budget = result.conditions.budget;
    }
  }
  return entries;
}

std::string as_json(const std::vector<Entry>& entries) {
  results::JsonOutput json;
  json.key("runs").begin_array();
  for (const auto& [run, counts, targets, budget] : entries) {
    json.begin_object().text("run", run.id).text("source", run.source);
    json.field("started_at", run.started_at).key("tags").raw(to_json(run.tags));
    json.field("requests", counts.requests - counts.tasks)
        .field("failed", counts.failed - counts.failed_tasks);
    json.field("tasks", counts.tasks)
        .field("failed_tasks", counts.failed_tasks)
        .field("budget", budget);
    json.field("command", run.command).texts("targets", targets).end_object();
  }
  json.end_array();
  return json.finish();
}

std::string as_table(const std::vector<Entry>& entries) {
  std::vector<results::Row> rows{
      results::header_row({"run", "started (UTC)", "requests", "failed", "budget", "targets"})};
  for (const auto& [run, counts, targets, budget] : entries) {
    std::string about = join(targets, ", ");
    for (const auto& [key, value] : run.tags) about += fmt::format("  {}={}", key, value);
    rows.push_back(
        {{run.id, results::Color::bold},
         {format_minute(run.started_at)},
         {counts.tasks > 0 ? count_of(counts.tasks, "task") : format_count(counts.requests)},
         {format_count(counts.tasks > 0 ? counts.failed_tasks : counts.failed)},
         {budget.value_or("–")},
         {about}});
  }
  return results::table(result_style(), rows, "llrrll", "");
}

void add_new(std::vector<Warning>& list, const std::vector<Warning>& more) {
  for (const Warning& note : more) {
    add_once(list, note);
  }
}

std::vector<Warning> conversion_notes(const std::vector<ResultInfo>& results) {
  std::vector<Warning> notes;
  for (const ResultInfo& result : results) {
    if (result.conditions.imported) add_new(notes, result.notes);
  }
  return notes;
}

}  // namespace

ExitStatus list_runs(const RunsOptions& options) {
  const std::vector<Entry> entries = read_entries(options);
  if (options.json) {
    print_result(as_json(entries));
  } else if (entries.empty()) {
    print_note("No runs are stored yet. Make one with: tokenpace bench sim/fast\n");
  } else {
    print_result(as_table(entries));
  }
  return ExitStatus::done;
}

// Every file is read before anything is stored, and all are stored or none.
ExitStatus import_runs(const RunsOptions& options) {
  if (options.runs.empty()) {
    throw Error("runs import needs a file.",
                "Give an export of tokenpace's, the results of vLLM, SGLang, AIPerf or GuideLLM, "
                "or traces.");
  }
  const Tags tags = parse_tags(options.tags);
  const auto files = map_to_vector(options.runs, [&](const std::string& path) {
    return imports::read_results_file(path, options.attributes);
  });

  const auto database = store::Database::open(database_path(options.db));
  std::string text;
  results::JsonOutput json;
  json.key("runs").begin_array();
  std::vector<Warning> notes;
  const auto import = [&](const store::Database& file, const std::string& path, Run run) {
    const std::vector<ResultInfo> results = file.results(run.id);
    for (const auto& [key, value] : tags) run.tags[key] = value;
    const bool known = database->find(run.id).has_value();
    const std::int64_t added = database->copy_from(file, run, results);
    const std::vector<Warning> own = conversion_notes(results);
    if (added > 0) add_new(notes, own);
    json.begin_object()
        .text("run", run.id)
        .text("source", run.source)
        .text("file", printable(path));
    json.field("added", added).key("warnings").raw(to_json(own)).end_object();
    text += added == 0 ? fmt::format("Run {} from {} is already stored", run.id, printable(path))
                       : fmt::format("{} run {} from {}: {}", known ? "Added to" : "Imported",
                                     run.id, printable(path), count_of(added, "record"));
    text += known && !tags.empty() ? ", and keeps its tags.\n" : ".\n";
  };
  database->transaction([&] {
    for (std::size_t i = 0; i < files.size(); ++i) {
      std::vector<Run> runs = files[i]->runs();
      std::ranges::reverse(runs);
      for (const Run& run : runs) import(*files[i], options.runs[i], run);
    }
  });
  json.end_array();
  print_result(options.json ? json.finish() : text);
  print_warnings(notes);
  return ExitStatus::done;
}

ExitStatus delete_runs(const RunsOptions& options) {
  const auto is_part = [](const std::string& name) {
    return name.find_first_of(":./") != std::string::npos;
  };
  if (options.runs.empty() || std::ranges::any_of(options.runs, is_part)) {
    throw Error("runs delete takes one or more whole runs.",
                "Give \"last\", or ids that tokenpace runs lists.");
  }
  open_stored(options.db);  // or says that there is none
  const auto database = store::Database::open(database_path(options.db));
  const auto ids = map_to_vector(
      options.runs, [&](const std::string& name) { return stored_run_named(*database, name).id; });
  for (const std::string& id : ids) {
    database->remove(id);
    print_note(fmt::format("Deleted run {}.\n", printable(id)));
  }
  return ExitStatus::done;
}

}  // namespace tokenpace::runs
