#pragma once
// A search's launches, kept in the store beside their results so that it can be resumed. Everything
// here throws Error.
#include <optional>
#include <string>
#include <vector>

#include "commands/tune/launch_history.h"
#include "store/database.h"

namespace tokenpace::tune {

struct EarlierSearch {
  Run run;
  bool finished = false;
};

// The latest whose recipe, workload and rules had this fingerprint.
std::optional<EarlierSearch> find_search(const store::Database& database,
                                         const std::string& fingerprint);

class Journal {
 public:
  Journal(const std::string& database_path, const Run& run, const std::string& fingerprint);

  // Adds the launches that are stored whole, and returns all the run's results.
  std::vector<results::ResultSummary> read_into(LaunchHistory& history);
  [[nodiscard]] std::int64_t last_record_id() { return database_->last_id(run_id_); }

  // Its results may reach the store a moment later.
  void note(const Launch& launch, std::size_t place);
  void note_the_end();

 private:
  std::unique_ptr<store::Database> database_;
  std::string run_id_;
};

}  // namespace tokenpace::tune
