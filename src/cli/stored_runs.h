#pragma once
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "store/database.h"

// What the commands that read or write stored runs share.
namespace tokenpace::cli {

Flag database_flag(std::optional<std::string>& path);
Flag json_flag(bool& json);

std::string database_path(const std::optional<std::string>& flag);
// Throws Error where nothing has been stored yet.
Database open_stored(const std::optional<std::string>& flag);

struct Selection {
  Run run;
  std::vector<ResultInfo> results;
};
// A RUN: an id or "last", and optionally ":TARGET". Throws Error.
Selection select_run(const Database& database, const std::string& name);

}  // namespace tokenpace::cli
