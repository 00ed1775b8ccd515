#pragma once
// The store of runs, results and records, in SQLite.

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/text.h"
#include "model/record.h"
#include "model/run.h"
#include "store/database_file.h"
#include "store/sqlite.h"

namespace tokenpace::store {

// TOKENPACE_DB, else the XDG data folder. Throws Error.
std::string default_database_path(const Environment& environment);
// Throws Error where writing to `output_path` would overwrite the database.
void check_apart(const std::string& output_path, const std::string& database_path);

// The part of a result to read.
struct Scan {
  std::vector<std::string_view> only;  // fields; with none, all. The others keep their defaults.
  std::int64_t from_id = 0;
  std::span<const std::int64_t> ids;  // where there are any, only these
};

// Several processes may use one file at once. Everything here throws Error.
class Database {
 public:
  // Creates the file and its folder where they are missing, for their owner alone.
  explicit Database(const std::string& path);
  // Nothing where there is no such file. An older one that may not be written is read from a copy.
  static std::optional<Database> open_existing(const std::string& path);
  static Database temporary();  // on disk, and gone when it is closed

  // Its file has been deleted, renamed or replaced, so nobody would find what is written to it.
  [[nodiscard]] bool replaced() const { return files_.replaced(); }
  // Then opens or creates the file at its path, and returns the old one, which can still be read.
  std::optional<Database> reopen_if_replaced();

  void check_writable() const;
  // Adds the run and updates the results, all or nothing. `yield` is called every few records.
  void save(const Run& run, std::span<const ResultInfo> results, std::span<const Record> records,
            void (*yield)() = nullptr);
  // Adds the records that it lacks of a run in `other`, and returns how many. Where a result is
  // here already, it changes only if it was unfinished.
  std::int64_t take_in(const Database& other, const Run& run, std::span<const ResultInfo> results);
  void remove(const std::string& run_id);

  [[nodiscard]] std::vector<Run> runs() const;  // newest first
  [[nodiscard]] std::optional<Run> find(const std::string& id_or_last) const;
  [[nodiscard]] std::vector<ResultInfo> results(const std::string& run_id) const;

  struct Counts {
    std::int64_t requests = 0;
    std::int64_t failed = 0;
  };
  [[nodiscard]] Counts counts(const std::string& run_id) const;
  [[nodiscard]] std::int64_t last_id(const std::string& run_id) const;  // in any result; 0 for none
  // Clients choose them, so past the first 1,000 it gives only those that occur in `wanted`.
  [[nodiscard]] std::set<std::string> request_tag_names(const std::string& run_id,
                                                        std::string_view wanted) const;

  // In send order. `visit` must not use this store.
  void for_each_record(const std::string& run_id, std::int64_t result,
                       const std::function<void(const Record&)>& visit,
                       const Scan& scan = {}) const;
  // The last that was sent, or the one that many before it.
  [[nodiscard]] std::optional<Record> last_record(const std::string& run_id, std::int64_t result,
                                                  std::int64_t back = 0) const;

  [[nodiscard]] const sqlite::Connection& connection() const { return connection_; }

 private:
  explicit Database(sqlite::Connection connection);
  [[nodiscard]] std::vector<Run> select_runs(std::string_view filter,
                                             std::initializer_list<Value> parameters) const;

  sqlite::Connection connection_;
  DatabaseFiles files_;
};

}  // namespace tokenpace::store
