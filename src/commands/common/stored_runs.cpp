#include "commands/common/stored_runs.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include "base/lists.h"
#include "base/random.h"
#include "commands/common/typed_command.h"
#include "model/source.h"
#include "model/target.h"
#include "model/technique.h"
#include "results/summary/unrun_points.h"
#include "store/import/results_file.h"

namespace tokenpace::inline commands {
namespace {

constexpr const char* make_a_run = "Make one with tokenpace bench, or name another file with --db.";

// The whole name, or what comes before a ":TARGET".
std::optional<std::string> file_in(const std::string& name) {
  for (const std::string& path : {name, name.substr(0, name.find(':'))}) {
    std::error_code error;
    if (std::filesystem::exists(path, error) && !std::filesystem::is_directory(path, error))
      return path;
  }
  return std::nullopt;
}

void keep_only(std::vector<StoredRun>& runs, const std::string& target, const std::string& whose) {
  std::vector<std::string> others;
  for (StoredRun& stored : runs) {
    std::erase_if(stored.results, [&](const ResultInfo& result) {
      if (result.conditions.target == target) return false;
      add_once(others, result.conditions.target);
      return true;
    });
  }
  std::erase_if(runs, [](const StoredRun& stored) { return stored.results.empty(); });
  if (!runs.empty()) return;
  throw Error(fmt::format("{} has no target \"{}\".", whose, target),
              fmt::format("It has {}.", join(others, ", ")));
}

}  // namespace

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

Run new_run(Source source, const std::vector<std::string>& tags) {
  return {.id = fmt::format("{:010x}", fresh_seed() >> 24U),
          .source = std::string(name_of(source)),
          .started_at = wall_now(),
          .tags = parse_tags(tags),
          .command = typed_command()};
}

std::string database_path(const std::optional<std::string>& flag) {
  return flag ? *flag : store::default_database_path(system_environment);
}

std::unique_ptr<store::Database> open_stored(const std::optional<std::string>& flag) {
  const std::string path = database_path(flag);
  auto database = store::Database::open_existing(path);
  if (database) return database;
  throw Error(store::is_remote(path)
                  ? fmt::format("no runs are stored in {}.", store::name_of_location(path))
                  : fmt::format("no runs are stored: there is no {}.", path),
              make_a_run);
}

Run stored_run_named(const store::Database& database, const std::string& id) {
  if (const auto found = database.find(id)) return *found;
  if (id == "last") throw Error("no runs are stored.", make_a_run);
  throw Error(fmt::format("there is no run \"{}\".", id),
              "Give \"last\", or an id that tokenpace runs lists.");
}

bool names_a_run(const std::string& name) {
  const std::string_view id = std::string_view(name).substr(0, name.find(':'));
  const bool like_a_file =
      std::ranges::any_of(std::array{".jsonl", ".json", ".csv"},
                          [&](const char* ending) { return id.ends_with(ending); });
  return id == "last" || like_a_file || file_in(name) ||
         (id.size() == 10 && id.find_first_not_of("0123456789abcdef") == std::string_view::npos);
}

void check_output(std::string_view flag, const std::optional<std::string>& output,
                  const std::vector<std::string>& inputs,
                  const std::optional<std::string>& database_flag) {
  if (!output) return;
  for (const std::string& input : inputs) {
    std::error_code error;
    if (!std::filesystem::equivalent(file_in(input).value_or(input), *output, error)) continue;
    throw Error(fmt::format("{} would overwrite {}, which this command reads.", flag, *output),
                "Name another file.");
  }
  // Files can be read where there is no place for a store.
  if (database_flag || system_environment("TOKENPACE_DB") || system_environment("XDG_DATA_HOME") ||
      system_environment("HOME"))
    store::check_apart(*output, database_path(database_flag));
}

results::Observations StoredRun::observe(const ResultInfo& result,
                                         const std::function<void(const Record&)>& also,
                                         const std::vector<std::string_view>& needs) const {
  results::Observations observations;
  results::SendOrder order(result.conditions);
  const auto take = [&](const Record& record) {
    observations.append(record, order.place(record));
    if (also) also(record);
  };
  store::Scan scan{results::Observations::fields()};
  scan.only.insert(scan.only.end(), needs.begin(), needs.end());
  store->for_each_record(run.id, result.index, take, also && needs.empty() ? store::Scan{} : scan);
  return observations;
}

void StoredRun::for_each_clients_call(const std::function<void(const Record&)>& take,
                                      const store::Scan& scan) const {
  if (!made_by(run, Source::serve)) return;
  for (const ResultInfo& info : store->results(run.id)) {
    if (!is_a_subrequest(info.conditions)) store->for_each_record(run.id, info.index, take, scan);
  }
}

results::TaskLog StoredRun::tasks() const {
  results::TaskLog log;
  for_each_clients_call([&](const Record& record) { log.add(record); },
                        {results::TaskLog::fields()});
  return log;
}

std::vector<StoredRun> open_runs(const std::string& name,
                                 const std::optional<std::string>& database_flag,
                                 const std::vector<std::string>& attributes) {
  const std::string id = file_in(name).value_or(name.substr(0, name.find(':')));
  const bool is_file =
      id != "last" && id != "all" && (file_in(name) || id.find_first_of("./") != std::string::npos);
  const std::shared_ptr<const store::Database> store =
      is_file ? imports::read_results_file(id, attributes) : open_stored(database_flag);
  const std::vector<Run> runs =
      is_file || id == "all" ? store->runs() : std::vector{stored_run_named(*store, id)};
  if (runs.empty()) throw Error("no runs are stored.", make_a_run);

  std::vector<StoredRun> opened;
  opened.reserve(runs.size());
  for (const Run& run : runs) {
    opened.push_back({store, run, store->results(run.id)});
    results::drop_outdated_unrun_points(opened.back().results);
  }
  std::ranges::reverse(opened);
  if (id.size() < name.size())
    keep_only(opened, name.substr(id.size() + 1), runs.size() == 1 ? "run " + runs.front().id : id);
  return opened;
}

std::vector<StoredRun> open_runs(const std::vector<std::string>& names,
                                 const std::optional<std::string>& database_flag,
                                 const std::vector<std::string>& attributes) {
  std::vector<StoredRun> all;
  std::set<std::pair<std::string, std::int64_t>> seen;
  for (const std::string& name : names) {
    for (StoredRun& stored : open_runs(name, database_flag, attributes)) {
      std::erase_if(stored.results, [&](const ResultInfo& result) {
        return !seen.emplace(stored.run.id, result.index).second;
      });
      if (all.empty() || !stored.results.empty()) all.push_back(std::move(stored));
    }
  }
  return all;
}

std::vector<std::string> attributes_named(const std::vector<std::string>& by,
                                          const std::vector<std::string>& where) {
  std::vector<std::string> names;
  const std::string all = join(by, ",") + "," + join(where, ",");
  for (const std::string_view part : split(all, ',')) {
    std::string_view name = trim(part.substr(0, part.find_first_of("=!<>")));
    for (const std::string_view prefix : {"tag:", "tag.", "tags."}) {
      if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    }
    if (!name.empty()) add_once(names, std::string(name));
  }
  return names;
}

}  // namespace tokenpace::inline commands
