#pragma once
// Keeps the store's segments up with its records.

#include <map>
#include <stop_token>
#include <string>

#include "results/history/catalog.h"

namespace tokenpace::history {

// Each gateway indexes its own run, and any that nobody else does: one that has ended, was
// imported, or is from before there were segments.
class Indexer {
 public:
  Indexer(std::string location, std::string own_run)
      : catalog_(std::move(location)), own_run_(std::move(own_run)) {}

  void catch_up(Instant at, const std::stop_token& stop = {});  // Throws Error.

 private:
  struct Seen {
    std::int64_t last_id = 0;
    Instant since;
  };

  [[nodiscard]] std::int64_t last_due(const RunEntry& entry, Instant at);

  Catalog catalog_;
  std::string own_run_;
  std::map<std::string, Seen> seen_;
};

}  // namespace tokenpace::history
