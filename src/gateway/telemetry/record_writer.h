#pragma once

// Writes a gateway's records to the store, and prunes it, from a thread of its own. What a slow or
// full disk cannot take is dropped and counted.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "gateway/telemetry/bounded_queue.h"
#include "gateway/telemetry/log.h"
#include "model/run.h"
#include "store/database.h"

namespace tokenpace::telemetry {

class RecordWriter {
 public:
  static constexpr std::int64_t most_waiting = 30'000;

  struct Batch {
    std::vector<ResultInfo> results;  // those that are new or have changed
    std::vector<Record> records;
    TenantId tenant = everyone;  // of the records
  };

  // Throws Error, unless the disk is merely full or busy.
  RecordWriter(std::string path, Run run, std::optional<Duration> retention, Log& log);
  ~RecordWriter() { close(); }
  RecordWriter(const RecordWriter&) = delete;
  RecordWriter& operator=(const RecordWriter&) = delete;

  void add(Batch batch);
  void close();  // after writing what waits
  [[nodiscard]] std::int64_t dropped(TenantId viewer = everyone) const {
    return batches_.dropped(viewer);
  }

 private:
  void run();
  void save(const std::vector<Batch>& batches, bool last);
  void reopen_if_replaced();
  void prune();

  std::string path_;
  Run run_;
  std::optional<Duration> retention_;
  Log& log_;
  std::optional<store::Database> database_;
  BoundedQueue<Batch> batches_{most_waiting};
  std::mutex mutex_;
  // Under the mutex. They must outlast a dropped batch.
  std::map<std::int64_t, ResultInfo> results_;
  Instant prune_at_;
  std::int64_t reported_dropped_ = 0;
  Instant report_at_;
  std::string problem_;
  std::thread thread_;
};

}  // namespace tokenpace::telemetry
