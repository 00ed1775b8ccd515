#include "cli/stored_runs.h"

#include <fmt/format.h>
#include <algorithm>

namespace tokenpace::cli {
namespace {

constexpr const char* make_a_run = "Make one with tokenpace bench, or name another file with --db.";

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

Selection select_run(const Database& database, const std::string& name) {
  const std::size_t colon = name.find(':');
  const std::string id = name.substr(0, colon);
  const auto run = database.find(id);
  if (!run && id == "last") throw Error("no runs are stored.", make_a_run);
  if (!run) {
    throw Error(fmt::format("there is no run \"{}\".", id),
                "Give \"last\", or an id that tokenpace runs lists.");
  }
  Selection selection{.run = *run, .results = database.results(run->id)};
  if (colon == std::string::npos) return selection;

  const std::string target = name.substr(colon + 1);
  std::vector<std::string> others;
  std::erase_if(selection.results, [&](const ResultInfo& result) {
    if (result.conditions.target == target) return false;
    if (std::ranges::count(others, result.conditions.target) == 0)
      others.push_back(result.conditions.target);
    return true;
  });
  if (!selection.results.empty()) return selection;
  throw Error(fmt::format("run {} has no target \"{}\".", run->id, target),
              fmt::format("It has {}.", join(others, ", ")));
}

}  // namespace tokenpace::cli
