#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include <deque>
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/stored_runs.h"
#include "core/units.h"
#include "store/record_file.h"

namespace tokenpace::cli {
namespace {

struct RunsFlags {
  std::vector<std::string> runs;
  std::optional<std::string> db, records;
  bool json = false;
  bool csv = false;
};

struct Entry {
  Run run;
  Database::Counts counts;
  std::vector<std::string> targets;
  std::optional<std::string> budget;
};

std::vector<Entry> read_entries(const RunsFlags& flags) {
  std::vector<Entry> entries;
  const auto database = Database::open_existing(database_path(flags.db));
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
    json.key("targets").begin_array();
    for (const std::string& target : targets) json.string(target);
    json.end_array().end_object();
  }
  json.end_array().end_object();
  return out + '\n';
}

std::string as_table(const std::vector<Entry>& entries) {
  std::vector<Row> rows(1);
  for (const char* title : {"run", "started (UTC)", "requests", "failed", "budget", "targets"}) {
    rows[0].push_back({title, Ink::dim});
  }
  for (const auto& [run, counts, targets, budget] : entries) {
    const std::string time = format_time(run.started_at);
    std::string about = join(targets, ", ");
    for (const auto& [key, value] : run.tags) about += fmt::format("  {}={}", key, value);
    rows.push_back({{run.id, Ink::bold},
                    {time.substr(0, 10) + " " + time.substr(11, 5)},
                    {format_count(counts.requests)},
                    {format_count(counts.failed)},
                    {budget.value_or("–")},
                    {about}});
  }
  return table(result_style(), rows, "llrrll", "");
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
  std::deque<StoredRun> runs;
  for (const std::string& name :
       flags.runs.empty() ? std::vector<std::string>{"last"} : flags.runs) {
    runs.emplace_back(name, flags.db);
    if (flags.records && runs.back().is_in(*flags.records)) {
      throw Error(fmt::format("--records would overwrite {}, which is being read.", *flags.records),
                  "Name another file.");
    }
  }
  if (flags.records) check_apart(*flags.records, database_path(flags.db));
  RecordFile file(flags.records.value_or("-"), flags.csv);
  for (const StoredRun& stored : runs) {
    for (const ResultInfo& result : stored.results()) {
      file.begin_result(stored.run(), result.conditions);
      stored.for_each_record(result, [&](const Record& record) { file.add(record); });
    }
  }
  file.flush();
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
  Database database = open_stored(flags.db);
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
                  {{"RUN", "", "Runs' ids, or last (default)", texts_into(flags->runs), true},
                   {"--records", "FILE", "Write here, not to standard output; CSV for .csv",
                    text_into(flags->records)},
                   {"--csv", "", "Write CSV whatever the file's name", switch_on(flags->csv)},
                   db}}},
      .run = [flags] { return export_runs(*flags); }};
  const Command deleting{
      .name = "delete",
      .summary = "Delete runs and their records",
      .groups = {{"Options",
                  {{"RUN", "", "Runs' ids, or last", texts_into(flags->runs), true}, db}}},
      .run = [flags] { return delete_runs(*flags); }};
  return {.name = "runs",
          .summary = "List, export or delete stored runs",
          .examples =
              "Examples:\n"
              "  tokenpace runs\n"
              "  tokenpace runs export last > requests.jsonl\n"
              "  tokenpace runs export last --records requests.csv",
          .groups = {{"Options", {json_flag(flags->json), db}}},
          .commands = {exporting, deleting},
          .run = [flags] { return list_runs(*flags); }};
}

}  // namespace tokenpace::cli
