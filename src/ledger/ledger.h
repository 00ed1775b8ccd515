#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "ledger/archive.h"
#include "ledger/books.h"
#include "ledger/traces.h"

namespace tokenpace::ledger {

struct LedgerSettings {
  std::string database_path;
  Run run;
  std::optional<Duration> retention;
  std::optional<Collector> collector;
};

// All that happens to a request after its end, off the threads that relay: its record, metrics,
// spans and line in the log. Any thread may call it, and none is made to wait.
class Ledger {
 public:
  static constexpr std::int64_t most_waiting = 20'000;

  Ledger(const LedgerSettings& settings, Log& log);  // Throws Error.
  ~Ledger() { close(); }
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  void add(Entry&& entry, Record&& record);

  struct Totals {
    std::map<std::string, Tally> routes;
    std::int64_t dropped_records = 0;
  };
  [[nodiscard]] Totals totals();

  // Calls back on the ledger's thread, once all that was added before is counted.
  void with_metrics(std::function<void(live::Metrics&)> work);

  void close();  // after storing what waits

 private:
  void run();
  void publish();

  Log& log_;
  live::Metrics metrics_;
  Books books_{metrics_};
  Archive archive_;
  std::optional<Traces> traces_;
  std::uint64_t run_seed_;
  Mailbox<std::pair<Entry, Record>> ended_{most_waiting};

  std::mutex mutex_;
  std::map<std::string, Tally> tallies_;
  std::vector<std::function<void(live::Metrics&)>> asked_;
  std::thread thread_;
};

}  // namespace tokenpace::ledger
