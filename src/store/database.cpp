#include "store/database.h"

#include <fmt/format.h>

#include <filesystem>

#include "store/sqlite/database.h"

namespace tokenpace::store {

std::string default_database_path(const Environment& environment) {
  if (auto path = environment("TOKENPACE_DB")) return *path;
  const auto data = environment("XDG_DATA_HOME");
  if (data && data->starts_with('/')) return *data + "/tokenpace/runs.db";
  if (const auto home = environment("HOME")) return *home + "/.local/share/tokenpace/runs.db";
  throw Error("there is no home folder to keep runs in.", "Name a file with --db or TOKENPACE_DB.");
}

void check_apart(const std::string& output_path, const std::string& database_path) {
  namespace fs = std::filesystem;
  std::error_code error;
  const auto resolved = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, error), error).string();
  };
  const std::string output = resolved(output_path);
  const std::string database = resolved(database_path);
  const bool same = output == database || output == database + "-wal" ||
                    output == database + "-shm" || fs::equivalent(output, database, error);
  if (same && !output.empty()) {
    throw Error(fmt::format("{} is the database itself.", output_path), "Write to another file.");
  }
}

std::unique_ptr<Database> Database::open(const std::string& location) {
  return sqlite::open(location);
}

std::unique_ptr<Database> Database::open_existing(const std::string& location) {
  return sqlite::open_existing(location);
}

std::unique_ptr<Database> Database::temporary() { return sqlite::temporary(); }

}  // namespace tokenpace::store
