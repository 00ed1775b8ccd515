#pragma once
#include <optional>
#include <string>
#include <vector>

#include "analysis/observations.h"
#include "cli/command.h"
#include "store/database.h"
#include "workload/exported_run.h"

// What the commands that read or write stored runs share.
namespace tokenpace::cli {

Flag database_flag(std::optional<std::string>& path);
Flag json_flag(bool& json);

std::string database_path(const std::optional<std::string>& flag);
// Throws Error where nothing has been stored yet.
Database open_stored(const std::optional<std::string>& flag);

// An id, or "last". Throws Error.
Run stored_run_named(const Database& database, const std::string& id);

// Is this an id, "last" or a file, and so no target?
bool names_a_run(const std::string& name);

// A RUN: an id, "last" or a file of records, and optionally ":TARGET". Everything throws Error.
class StoredRun {
 public:
  StoredRun(const std::string& name, const std::optional<std::string>& database_flag);

  [[nodiscard]] bool is_in(const std::string& path) const;  // as a file of records
  [[nodiscard]] const Run& run() const { return run_; }
  [[nodiscard]] const std::vector<ResultInfo>& results() const { return results_; }
  void for_each_record(const ResultInfo& result,
                       const std::function<void(const Record&)>& visit) const;
  // `also` sees each record in the same pass.
  [[nodiscard]] Observations observe(const ResultInfo& result,
                                     const std::function<void(const Record&)>& also = {}) const;

 private:
  void keep_only(const std::string& target);

  std::optional<Database> database_;
  std::optional<ExportedRun> file_;
  std::string path_;
  Run run_;
  std::vector<ResultInfo> results_;
};

}  // namespace tokenpace::cli
