#include "store/database.h"

#include <fmt/format.h>

#include <filesystem>

#include "base/hash.h"
#include "store/postgres/address.h"
#include "store/postgres/database.h"
#include "store/sqlite/database.h"

namespace tokenpace::store {
namespace {

std::optional<std::string> data_folder(const Environment& environment) {
  const auto data = environment("XDG_DATA_HOME");
  if (data && data->starts_with('/')) return *data + "/tokenpace/";
  const auto home = environment("HOME");
  return home ? std::optional(*home + "/.local/share/tokenpace/") : std::nullopt;
}

}  // namespace

std::string default_database_path(const Environment& environment) {
  if (auto path = environment("TOKENPACE_DB")) return *path;
  if (const auto folder = data_folder(environment)) return *folder + "runs.db";
  throw Error("there is no home folder to keep runs in.", "Name a file with --db or TOKENPACE_DB.");
}

bool is_remote(std::string_view location) {
  if (postgres::is_address(location)) return true;
  // Such a file would have a password in its name.
  if (!contains_any(location, {"://", "password=", "dbname="})) return false;
  throw Error("the database is neither a file nor PostgreSQL.",
              "Give --db a file's path, or a URL that begins with postgres://.");
}

std::string name_of_location(const std::string& location) {
  return is_remote(location) ? postgres::Address(location).name : location;
}

std::string local_path_of(const std::string& location, const Environment& environment) {
  if (!is_remote(location)) return location;
  if (const auto folder = data_folder(environment)) return *folder + "postgres";
  throw Error("there is no home folder, in which records could wait for PostgreSQL.",
              "Set XDG_DATA_HOME to a folder that lasts through a restart.");
}

std::string spool_path_of(const std::string& location, const Environment& environment) {
  // Its user may change with its password, and it is still the same store.
  const std::string name = name_of_location(location);
  const std::size_t at = name.rfind('@');
  return fmt::format("{}-{:016x}-spool", local_path_of(location, environment),
                     hash_of(name.substr(at == std::string::npos ? name.find("//") + 2 : at + 1)));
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

std::unique_ptr<Database> Database::open(const std::string& location, Duration patience) {
  return is_remote(location) ? postgres::open(location, patience) : sqlite::open(location);
}

std::unique_ptr<Database> Database::open_existing(const std::string& location) {
  return is_remote(location) ? postgres::open_existing(location) : sqlite::open_existing(location);
}

std::unique_ptr<Database> Database::temporary() { return sqlite::temporary(); }

}  // namespace tokenpace::store
