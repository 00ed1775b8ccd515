#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/slowest.h"
#include "core/budget.h"
#include "ledger/entry.h"
#include "ledger/task_links.h"
#include "live/metrics.h"

namespace tokenpace::ledger {

struct TechniqueTally {
  std::int64_t requests = 0;
  std::int64_t cut_short = 0;
  std::int64_t unpriced = 0;  // answers that `saved_usd` leaves out, since their cost is unknown
  std::optional<double> saved_ms, saved_usd;
};

// Of one route, since the gateway started.
struct Tally {
  std::int64_t requests = 0, failed = 0, hedged = 0, failed_over = 0;
  std::int64_t met = 0, missed = 0;  // every clause, of those that had a budget
  std::map<Technique, TechniqueTally> techniques;
  std::int64_t cache_hits = 0, cache_misses = 0, prefix_breaks = 0;
};

// Gives each record its id, result and task, and counts it. For one thread.
class Books {
 public:
  // Clients choose models and budgets; past this many results, they no longer make new ones.
  static constexpr std::size_t most_results = 200;

  explicit Books(live::Metrics& metrics) : metrics_(metrics) {}

  void enter(const Entry& entry, Record& record);
  std::vector<ResultInfo> take_changed();
  [[nodiscard]] const std::map<std::string, Tally>& tallies() const { return tallies_; }

 private:
  struct Book {
    ResultInfo info;
    std::vector<Clause> clauses;
    std::unique_ptr<live::Metrics::Meter> meter;
    Tally* tally = nullptr;
    Slowest slowest;
    std::int64_t records = 0;
    std::map<std::string, std::int64_t> failed_attempts;  // "large: timeout"
    double lost_ms = 0;
    std::int64_t delayed = 0;
    std::int64_t broken = 0, lost_prefix_tokens = 0;
    bool changed = true;
  };

  Book& book_for(const Entry& entry, const Record& record);
  void count_detours(Book& book, const Entry& entry, const Record& record);
  static void count_break(Book& book, const Entry& entry, const Record& record);
  Book& open(std::uint64_t key, const Entry& entry, const Record& record);

  live::Metrics& metrics_;
  std::unordered_map<std::uint64_t, Book> books_;
  std::map<std::string, Tally> tallies_;
  TaskLinks links_;
  std::int64_t next_id_ = 0;
};

}  // namespace tokenpace::ledger
