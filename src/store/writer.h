#pragma once
// Writes a run to the store, and to a records file, from a thread of its own. It never blocks a
// thread that adds to it.

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/bounded_queue.h"
#include "store/database.h"
#include "store/record_file.h"
#include "store/spool.h"
#include "store/writer_event.h"

namespace tokenpace::store {

// A benchmark's run has to be whole, so no record is dropped: the benchmark stops once full() says
// so. An output that fails is given up and reported by finish(), and the other goes on.
//
// Live traffic cannot stop, so what does not fit, or cannot be written, is dropped and counted. The
// store is tried again for the next batch, and is pruned in between.
//
// A store on another machine is written through a spool.
class Writer {
 public:
  using Sender = std::uint64_t;  // has its own share of the queue, and count of what was dropped

  struct Benchmark {
    std::optional<std::string> records_path;  // begins with whatever is stored of the run already
    std::int64_t capacity = 1'000'000;
  };
  struct LiveTraffic {
    std::optional<Duration> retention;
    std::function<void(const WriterEvent&)> report;  // also from the writer's thread
    std::int64_t capacity = 30'000;
  };

  // These throw Error where an output cannot be written for any reason but a full or locked disk.
  Writer(Run run, std::string location, const Benchmark& benchmark);
  Writer(Run run, std::string location, LiveTraffic live);
  ~Writer() { stop(); }

  // A result comes before its records, and may come again. It is never dropped, and is never stored
  // ahead of the records that were added before it.
  void add(ResultInfo result);
  void add(std::vector<Record> records, Sender sender = 0);
  void end_results(StopReason ending);  // all that it has been given
  // For live records that must not be dropped: stores them after all that was added, on the
  // caller's thread. Where it throws Error, none of them is stored, and it may be called again.
  void write_now(std::vector<Record>& records);  // empties them
  // Returns once all that was added can be read from the store. Throws Error.
  void flush();

  [[nodiscard]] bool full() const { return queue_.weight() >= capacity_; }
  // By that sender, or with 0 by all.
  [[nodiscard]] std::int64_t dropped(Sender sender = 0) const { return queue_.dropped(sender); }

  // Writes what waits. Returns the errors for which a benchmark's outputs were given up.
  std::vector<Error> finish();

 private:
  struct Batch {
    std::vector<Record> records;
    Sender sender = 0;
  };
  using Results = std::map<std::int64_t, ResultInfo>;  // by index

  void open_database();
  void open_spool();
  void run();
  void write_waiting();
  void write_benchmark(std::vector<Batch> batches, const Results& changed);
  void write_live(std::span<const Batch> batches, const Results& changed);
  void reopen_and_write(std::span<const Batch> batches, const Results& changed);
  void write_database(std::span<const Batch> batches, const Results& changed);
  void write_file(std::span<const Record> records);
  [[nodiscard]] Duration prune_interval() const;
  void prune();
  void report_drops();
  void stop();

  Run run_;
  std::string location_;
  std::optional<LiveTraffic> live_;
  std::int64_t capacity_;
  BoundedQueue<Batch> queue_;

  std::mutex mutex_;
  Results changed_;
  std::optional<StopReason> ending_;

  std::mutex writing_;  // guards the rest
  Results results_;
  std::unique_ptr<Database> database_;
  std::optional<Spool> spool_;  // in its place
  std::optional<RecordFile> file_;
  std::int64_t result_in_file_ = -1;
  std::vector<Error> errors_;
  std::string cause_;  // of the last write's failure
  std::int64_t reported_dropped_ = 0;
  Instant prune_at_, report_at_;
  std::thread thread_;
};

}  // namespace tokenpace::store
