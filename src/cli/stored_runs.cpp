#include "cli/stored_runs.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <filesystem>

namespace tokenpace::cli {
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

}  // namespace

Flag database_flag(std::optional<std::string>& path) {
  return {"--db", "FILE", "The store (TOKENPACE_DB, or the XDG data folder)", text_into(path)};
}

Flag json_flag(bool& json) { return {"--json", "", "Print one JSON object", switch_on(json)}; }

std::string database_path(const std::optional<std::string>& flag) {
  return flag ? *flag : default_database_path(system_environment);
}

Database open_stored(const std::optional<std::string>& flag) {
  const std::string path = database_path(flag);
  auto database = Database::open_existing(path);
  if (!database) throw Error(fmt::format("no runs are stored: there is no {}.", path), make_a_run);
  return std::move(*database);
}

Run stored_run_named(const Database& database, const std::string& id) {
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

StoredRun::StoredRun(const std::string& name, const std::optional<std::string>& database_flag) {
  const std::string id = file_in(name).value_or(name.substr(0, name.find(':')));
  if (id != "last" && (file_in(name) || id.find_first_of("./") != std::string::npos)) {
    run_ = file_.emplace(id).run();
    results_ = file_->results();
    path_ = id;
  } else {
    run_ = stored_run_named(database_.emplace(open_stored(database_flag)), id);
    results_ = database_->results(run_.id);
  }
  if (id.size() < name.size()) keep_only(name.substr(id.size() + 1));
}

bool StoredRun::is_in(const std::string& path) const {
  std::error_code error;
  return file_ && std::filesystem::equivalent(path_, path, error);
}

void StoredRun::keep_only(const std::string& target) {
  std::vector<std::string> others;
  std::erase_if(results_, [&](const ResultInfo& result) {
    if (result.conditions.target == target) return false;
    if (std::ranges::count(others, result.conditions.target) == 0)
      others.push_back(result.conditions.target);
    return true;
  });
  if (!results_.empty()) return;
  throw Error(fmt::format("run {} has no target \"{}\".", run_.id, target),
              fmt::format("It has {}.", join(others, ", ")));
}

void StoredRun::for_each_record(const ResultInfo& result,
                                const std::function<void(const Record&)>& visit) const {
  if (file_) {
    file_->for_each_record(result.index, visit);
  } else {
    database_->for_each_record(run_.id, result.index, visit);
  }
}

Observations StoredRun::observe(const ResultInfo& result,
                                const std::function<void(const Record&)>& also) const {
  Observations observations;
  for_each_record(result, [&](const Record& record) {
    observations.add(record);
    if (also) also(record);
  });
  observations.close();
  return observations;
}

}  // namespace tokenpace::cli
