#pragma once
// Writes a run to the store, and to a records file, in the background.

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/error.h"
#include "store/database.h"
#include "store/record_file.h"

namespace tokenpace::store {

// Saves one run as it is measured, four times a second, on a thread of its own. An output that
// fails is given up and reported by finish(); the measurement and the other output go on.
class Recorder {
 public:
  // Throws Error where an output cannot be written for any reason but a full or locked disk. The
  // records file begins with whatever is stored of the run already.
  Recorder(Run run, const std::string& database_path,
           const std::optional<std::string>& records_path);
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  // A result must be saved before its records are, and may be saved again.
  void save(const ResultInfo& result);
  void save(std::vector<Record> records);

  struct Outcome {
    bool in_database = false;
    std::vector<Error> errors;
  };
  Outcome finish();

 private:
  struct Batch {
    std::vector<ResultInfo> results;
    std::vector<Record> records;
  };

  void run();
  void write_file(const Batch& batch);
  void write_stored();
  void stop();

  Run run_;
  std::optional<RecordFile> file_;
  std::optional<Database> database_;
  std::vector<Error> errors_;
  std::vector<ResultInfo> results_;  // by index
  std::int64_t result_in_file_ = -1;

  std::mutex mutex_;
  std::condition_variable wake_;
  Batch waiting_;
  bool finishing_ = false;
  std::thread thread_;
};

}  // namespace tokenpace::store
