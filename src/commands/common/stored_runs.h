#pragma once
// What the commands that read or write stored runs share.
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/source.h"
#include "results/summary/observations.h"
#include "results/summary/task_log.h"
#include "store/database.h"

namespace tokenpace::inline commands {

std::string database_path(const std::optional<std::string>& flag);
Tags parse_tags(const std::vector<std::string>& texts);            // Throws Error.
Run new_run(Source source, const std::vector<std::string>& tags);  // The same.

// Throws Error where nothing has been stored yet.
std::unique_ptr<store::Database> open_stored(const std::optional<std::string>& flag);
// An id, or "last". Throws Error.
Run stored_run_named(const store::Database& database, const std::string& id);

// Is this an id, "last" or a file, and so no target?
bool names_a_run(const std::string& name);
// Throws Error where writing `output`, which `flag` names, would destroy the store or one of
// `inputs`.
void check_output(std::string_view flag, const std::optional<std::string>& output,
                  const std::vector<std::string>& inputs,
                  const std::optional<std::string>& database_flag);

// Some or all of a run's results. Reading throws Error.
struct StoredRun {
  std::shared_ptr<const store::Database> store;
  Run run;
  std::vector<ResultInfo> results;

  // `also` sees each record in the same pass: whole, unless it names the fields that it needs.
  [[nodiscard]] results::Observations observe(
      const ResultInfo& result, const std::function<void(const Record&)>& also = {},
      const std::vector<std::string_view>& needs = {}) const;
  // These two read all of a gateway's run, whichever of its results were chosen.
  void for_each_clients_call(const std::function<void(const Record&)>& take,
                             const store::Scan& scan) const;
  [[nodiscard]] results::TaskLog tasks() const;
};

// A RUN: an id, "last", "all" or a file, and optionally ":TARGET". Oldest first, and never empty.
// A file of traces keeps `attributes` as tags. Throws Error.
std::vector<StoredRun> open_runs(const std::string& name,
                                 const std::optional<std::string>& database_flag,
                                 const std::vector<std::string>& attributes = {});
// The same for several, with no result twice.
std::vector<StoredRun> open_runs(const std::vector<std::string>& names,
                                 const std::optional<std::string>& database_flag,
                                 const std::vector<std::string>& attributes = {});
// Each name in --by and --where, since any of them may be a span's attribute.
std::vector<std::string> attributes_named(const std::vector<std::string>& by,
                                          const std::vector<std::string>& where);

}  // namespace tokenpace::inline commands
