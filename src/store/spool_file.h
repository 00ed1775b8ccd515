#pragma once
// The file in which writes wait, in order, for a store on another machine.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/record.h"
#include "model/run.h"

namespace tokenpace::store {

// All that is needed to save some records, whatever the store has lost or deleted by then.
struct SpooledWrite {
  Run run;
  std::optional<Duration> retention;
  std::vector<ResultInfo> results;
  std::vector<Record> records;
};

// One thread at a time uses an instance, and several processes may use one file. Everything here
// throws Error.
class SpoolFile {
 public:
  SpoolFile(const std::string& path, std::int64_t most_bytes);  // makes it if need be
  ~SpoolFile();

  // Its records are those of `batches`. Throws where the file is full.
  void add(const SpooledWrite& write, std::span<const std::span<const Record>> batches);

  // Keeps other processes from sending that run's writes while this object lasts.
  bool try_lock(const std::string& run_id);
  [[nodiscard]] std::vector<std::string> run_ids() const;
  [[nodiscard]] std::optional<std::int64_t> records_of(const std::string& run_id) const;  // if any

  // The run's oldest few writes as one, and the place of the last of them.
  [[nodiscard]] std::optional<std::pair<SpooledWrite, std::int64_t>> oldest(
      const std::string& run_id) const;
  void remove_through(const std::string& run_id, std::int64_t place);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace tokenpace::store
