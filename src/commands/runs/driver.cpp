// The `runs` command: list, export, import and delete.
#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "base/units.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/result_printer.h"
#include "cli/stored_runs.h"
#include "store/import/results_file.h"
#include "store/record_file.h"

namespace tokenpace::cli {
namespace {

struct RunsFlags {
  std::vector<std::string> runs, tags;
  std::optional<std::string> db, records;
  bool json = false;
  bool csv = false;
};

struct Entry {
  Run run;
  store::Database::Counts counts;
  std::vector<std::string> targets;
  std::optional<std::string> budget;
};

std::vector<Entry> read_entries(const RunsFlags& flags) {
  std::vector<Entry> entries;
  const auto database = store::Database::open_existing(database_path(flags.db));
  if (!database) return entries;
  for (const Run& run : database->runs()) {
    Entry& entry = entries.emplace_back(Entry{.run = run, .counts = database->counts(run.id)});
    for (const ResultInfo& result : database->results(run.id)) {
      const std::string& target = result.conditions.target;
      if (std::ranges::count(entry.targets, target) == 0) entry.targets.push_back(target);
      if (!entry.budget) entry.budget = result.conditions.budget;
    }
  }
  return entries;
}

std::string as_json(const std::vector<Entry>& entries) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().key("schema").raw("1").key("runs").begin_array();
  for (const auto& [run, counts, targets, budget] : entries) {
    json.begin_object().text("run", run.id).text("source", run.source);
    json.field("started_at", run.started_at).key("tags").raw(to_json(run.tags));
    json.field("requests", counts.requests).field("failed", counts.failed).field("budget", budget);
    json.field("command", run.command).texts("targets", targets).end_object();
  }
  json.end_array().end_object();
  return out + '\n';
}

std::string as_table(const std::vector<Entry>& entries) {
  std::vector<results::Row> rows(1);
  for (const char* title : {"run", "started (UTC)", "requests", "failed", "budget", "targets"}) {
    rows[0].push_back({title, results::Color::dim});
  }
  for (const auto& [run, counts, targets, budget] : entries) {
    std::string about = join(targets, ", ");
    for (const auto& [key, value] : run.tags) about += fmt::format("  {}={}", key, value);
    rows.push_back({{run.id, results::Color::bold},
                    {format_minute(run.started_at)},
                    {format_count(counts.requests)},
                    {format_count(counts.failed)},
                    {budget.value_or("–")},
                    {about}});
  }
  return results::table(result_style(), rows, "llrrll", "");
}

ExitStatus list_runs(const RunsFlags& flags) {
  const std::vector<Entry> entries = read_entries(flags);
  if (flags.json) {
    print_result(as_json(entries));
  } else if (entries.empty()) {
    print_note("No runs are stored yet. Make one with: tokenpace bench sim/fast\n");
  } else {
    print_result(as_table(entries));
  }
  return ExitStatus::done;
}

ExitStatus export_runs(const RunsFlags& flags) {
  const std::vector<std::string> names =
      flags.runs.empty() ? std::vector<std::string>{"last"} : flags.runs;
  check_output("--records", flags.records, names, flags.db);
  const std::vector<StoredRun> runs = open_runs(names, flags.db);
  store::RecordFile file(flags.records.value_or("-"), flags.csv);
  for (const auto& [store, run, results] : runs) {
    std::vector<ResultInfo> empty;
    std::ranges::copy_if(results, std::back_inserter(empty),
                         [&, &from = store, &id = run.id](const ResultInfo& result) {
                           return !from->last_record(id, result.index);
                         });
    if (empty.size() == results.size())
      print_note(fmt::format("Run {} has no record to export.\n", printable(run.id)));
    for (const ResultInfo& result : results) {
      file.begin_result(run, result, store::RecordFile::Written::afterwards, empty);
      store->for_each_record(run.id, result.index, [&](const Record& record) { file.add(record); });
    }
  }
  file.flush();
  return ExitStatus::done;
}

void add_new(std::vector<Warning>& list, const std::vector<Warning>& more) {
  for (const Warning& note : more) {
    if (std::ranges::count(list, note) == 0) list.push_back(note);
  }
}

std::vector<Warning> conversion_notes(const std::vector<ResultInfo>& results) {
  std::vector<Warning> notes;
  for (const ResultInfo& result : results) {
    if (result.conditions.imported) add_new(notes, result.notes);
  }
  return notes;
}

// Every file is read before anything is stored, and all are stored or none.
ExitStatus import_runs(const RunsFlags& flags) {
  if (flags.runs.empty()) {
    throw Error(
        "runs import needs a file.",
        "Give an export of tokenpace's, or the results of vLLM, SGLang, AIPerf or GuideLLM.");
  }
  const Tags tags = parse_tags(flags.tags);
  std::vector<store::Database> files;
  files.reserve(flags.runs.size());
  for (const std::string& path : flags.runs) files.push_back(imports::read_results_file(path));

  store::Database database(database_path(flags.db));
  std::string text;
  std::string listed;
  JsonWriter json(listed);
  json.begin_object().key("schema").raw("1").key("runs").begin_array();
  std::vector<Warning> notes;
  const auto import = [&](const store::Database& file, const std::string& path, Run run) {
    const std::vector<ResultInfo> results = file.results(run.id);
    for (const auto& [key, value] : tags) run.tags[key] = value;
    const bool known = database.find(run.id).has_value();
    const std::int64_t added = database.take_in(file, run, results);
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
  database.connection().write([&] {
    for (std::size_t i = 0; i < files.size(); ++i) {
      std::vector<Run> runs = files[i].runs();
      std::ranges::reverse(runs);
      for (const Run& run : runs) import(files[i], flags.runs[i], run);
    }
  });
  json.end_array().end_object();
  print_result(flags.json ? listed + '\n' : text);
  print_warnings(notes);
  return ExitStatus::done;
}

ExitStatus delete_runs(const RunsFlags& flags) {
  const auto is_part = [](const std::string& name) {
    return name.find_first_of(":./") != std::string::npos;
  };
  if (flags.runs.empty() || std::ranges::any_of(flags.runs, is_part)) {
    throw Error("runs delete takes one or more whole runs.",
                "Give \"last\", or ids that tokenpace runs lists.");
  }
  open_stored(flags.db);  // or says that there is none
  store::Database database(database_path(flags.db));
  std::vector<std::string> ids;
  ids.reserve(flags.runs.size());
  for (const std::string& name : flags.runs) ids.push_back(stored_run_named(database, name).id);
  for (const std::string& id : ids) {
    database.remove(id);
    print_note(fmt::format("Deleted run {}.\n", printable(id)));
  }
  return ExitStatus::done;
}

}  // namespace

Command runs_command() {
  auto flags = std::make_shared<RunsFlags>();
  const Flag db = database_flag(flags->db);
  const Command exporting{
      .name = "export",
      .summary = "Write runs' records as JSON Lines or CSV",
      .groups = {{"Options",
                  {{"RUN", "", "Runs' ids, all, or last (default)", texts_into(flags->runs), true},
                   {"--records", "FILE", "Write here, not to standard output; CSV for .csv",
                    text_into(flags->records)},
                   {"--csv", "", "Write CSV whatever the file's name", switch_on(flags->csv)},
                   db}}},
      .run = [flags] { return export_runs(*flags); }};
  const Command importing{
      .name = "import",
      .summary = "Store an export, or results of vLLM, SGLang, AIPerf or GuideLLM",
      .groups = {{"Options",
                  {{"FILE", "",
                    "The format is detected. Requests that are already\nstored are not added again",
                    texts_into(flags->runs), true},
                   {"--tag", "KEY=VALUE", "Label the runs; may be repeated",
                    texts_into(flags->tags), true},
                   json_flag(flags->json),
                   db}}},
      .run = [flags] { return import_runs(*flags); }};
  const Command deleting{
      .name = "delete",
      .summary = "Delete runs and their records",
      .groups = {{"Options",
                  {{"RUN", "", "Runs' ids, or last", texts_into(flags->runs), true}, db}}},
      .run = [flags] { return delete_runs(*flags); }};
  return {.name = "runs",
          .summary = "List, export, import or delete stored runs",
          .examples =
              "Examples:\n"
              "  tokenpace runs\n"
              "  tokenpace runs export last > requests.jsonl\n"
              "  tokenpace runs export last --records requests.csv\n"
              "  tokenpace runs import requests.csv profile_export.jsonl",
          .groups = {{"Options", {json_flag(flags->json), db}}},
          .commands = {exporting, importing, deleting},
          .run = [flags] { return list_runs(*flags); }};
}

}  // namespace tokenpace::cli
