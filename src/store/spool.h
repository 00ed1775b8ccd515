#pragma once
// Takes writes for a store on another machine into a local file, and sends them on from a thread of
// its own. So nothing that writes waits for the network, and an outage loses nothing.

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "store/database.h"
#include "store/spool_file.h"
#include "store/writer_event.h"

namespace tokenpace::store {

// A write leaves the file only once the store has it, and the store ignores a record that it has.
// So each arrives exactly once. It also sends what processes that have ended left in the file.
class Spool {
 public:
  struct Settings {
    std::string run_id, path;
    std::function<std::unique_ptr<Database>()> open;
    std::optional<Duration> prune_every;
    std::function<void(const WriterEvent&)> report;  // from its thread; may be empty
    std::int64_t most_bytes = std::int64_t{1} << 30U;
  };

  // `database` is null where it could not be opened yet. Throws Error.
  Spool(Settings settings, std::unique_ptr<Database> database);
  ~Spool() { stop(); }

  // One thread at a time calls these. They throw Error.
  void add(const SpooledWrite& write, std::span<const std::span<const Record>> batches);
  // Returns once all that was added is in the store. It gives up after `patience` without progress.
  void flush(Duration patience);

  void stop();

 private:
  void run();
  void send_round();
  bool send_some(const std::string& run_id);
  void prune();
  void tell(const WriterEvent& event) const;

  Settings settings_;
  SpoolFile adding_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_news_ = true, stopping_ = false;
  std::int64_t sends_ = 0;
  std::string failure_;  // of the last attempt

  // Only its thread uses these.
  SpoolFile sending_;
  std::unique_ptr<Database> database_;
  Instant prune_at_, look_at_;
  std::vector<std::string> left_behind_;
  std::thread thread_;
};

}  // namespace tokenpace::store
