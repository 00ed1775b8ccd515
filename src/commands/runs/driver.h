#pragma once
// The options of `runs`, and the functions that list, show, export, import and delete.
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace tokenpace::runs {

struct RunsOptions {
  std::vector<std::string> runs, ids, where, tags, attributes;
  std::optional<std::string> db, records;
  bool json = false;
  bool csv = false;
};

ExitStatus list_runs(const RunsOptions& options);
ExitStatus show_record(const RunsOptions& options);
ExitStatus export_runs(const RunsOptions& options);
ExitStatus import_runs(const RunsOptions& options);
ExitStatus delete_runs(const RunsOptions& options);

}  // namespace tokenpace::runs
