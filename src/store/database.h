#pragma once
// The store of runs, results and records: the one interface that every command and the gateway use,
// whichever engine is behind it.

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "model/record.h"
#include "model/run.h"
#include "store/segments.h"

namespace tokenpace::store {

// TOKENPACE_DB, else the XDG data folder. Throws Error.
std::string default_database_path(const Environment& environment);
// Throws Error where writing to `output_path` would overwrite the database.
void check_apart(const std::string& output_path, const std::string& database_path);

// A location is what --db was given: a file's path, or the URL of a PostgreSQL database.
bool is_remote(std::string_view location);
std::string name_of_location(const std::string& location);  // with no password
// Where the names of this machine's own files for that store begin. Throws Error.
std::string local_path_of(const std::string& location, const Environment& environment);
std::string spool_path_of(const std::string& location, const Environment& environment);

// The part of a result to read.
struct Scan {
  std::vector<std::string_view> only;  // fields; with none, all. The others keep their defaults.
  std::int64_t from_id = 0;
};

struct RecordKey {
  std::int64_t result = 0, id = 0;

  auto operator<=>(const RecordKey&) const = default;
};

// The part of a run to read, across its results: these records, or else that range of ids.
struct RunScan {
  std::vector<std::string_view> only;  // as in Scan
  std::span<const RecordKey> keys;
  std::int64_t first_id = 0, last_id = -1;
};

// For the records that have one request, response or trace id.
struct IdSearch {
  std::string id;
  std::vector<std::string> runs;
  std::optional<std::string> tenant;  // where there is one, only its records
  std::int64_t most = 0;
};

struct Located {
  std::string run;
  RecordKey key;
};

struct StoredAlert {
  std::string id;
  WallTime at;
  std::string json;
  bool pending = false;  // for its webhook
};

// One thread uses an instance, and several processes may use one store. Everything here throws
// Error, with the status `no_result` where the store is only full or busy.
class Database {
 public:
  static constexpr Duration live_patience = 2s;  // for what a page or a probe waits on
  static constexpr std::size_t most_tag_names = 1'000;

  // These choose the engine from `location`.
  // The first makes it if need be, and waits for another machine's answers only so long.
  static std::unique_ptr<Database> open(const std::string& location, Duration patience = 15s);
  static std::unique_ptr<Database> open_existing(const std::string& location);  // or null
  static std::unique_ptr<Database> temporary();  // on disk, and gone when it is closed

  Database() = default;
  virtual ~Database() = default;
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  // It has been deleted, renamed or replaced, so nobody would find what is written to it.
  [[nodiscard]] virtual bool replaced() const = 0;
  // Then opens or makes the one at its location, and returns the old one, which can still be read
  // and still holds any lock.
  virtual std::unique_ptr<Database> reopen_if_replaced() = 0;

  virtual void check_writable() = 0;
  // Keeps all that `work` writes, or nothing if it throws. Calls may nest.
  virtual void transaction(const std::function<void()>& work) = 0;

  // Adds the run and updates the results, all or nothing. `yield` is called every few records.
  virtual void save(const Run& run, std::span<const ResultInfo> results,
                    std::span<const Record> records, void (*yield)() = nullptr) = 0;
  // Adds the records that it lacks of a run in `other`, and returns how many. Where a result is
  // here already, it changes only if it was unfinished.
  virtual std::int64_t copy_from(const Database& other, const Run& run,
                                 std::span<const ResultInfo> results) = 0;
  virtual void remove(const std::string& run_id) = 0;

  [[nodiscard]] virtual std::vector<Run> runs() const = 0;  // newest first
  [[nodiscard]] virtual std::optional<Run> find(const std::string& id_or_last) const = 0;
  [[nodiscard]] virtual std::vector<ResultInfo> results(const std::string& run_id) const = 0;

  struct Counts {
    std::int64_t requests = 0;
    std::int64_t failed = 0;
    std::int64_t tasks = 0, failed_tasks = 0;  // of those, the tasks and turns from traces
  };
  [[nodiscard]] virtual Counts counts(const std::string& run_id) const = 0;
  // In any result; 0 for none.
  [[nodiscard]] virtual std::int64_t last_id(const std::string& run_id) const = 0;
  // Clients choose them, so past the first `most_tag_names` it gives only those that occur in
  // `wanted`.
  [[nodiscard]] virtual std::set<std::string> request_tag_names(const std::string& run_id,
                                                                std::string_view wanted) const = 0;

  // In send order. `visit` must not use this store.
  virtual void for_each_record(const std::string& run_id, std::int64_t result,
                               const std::function<void(const Record&)>& visit,
                               const Scan& scan = {}) const = 0;
  // In no set order. `visit` must not use this store.
  virtual void for_each_in_run(const std::string& run_id, const RunScan& scan,
                               const std::function<void(const Record&)>& visit) const = 0;
  [[nodiscard]] virtual std::vector<Located> locate(const IdSearch& search) const = 0;
  [[nodiscard]] virtual Segments& segments() = 0;
  // The last that was sent, or the one that many before it.
  [[nodiscard]] virtual std::optional<Record> last_record(const std::string& run_id,
                                                          std::int64_t result,
                                                          std::int64_t back = 0) const = 0;

  // A gateway's run carries its own retention, which any gateway that uses the store then applies.
  virtual void set_retention(const std::string& run_id, std::optional<Duration> retention) = 0;
  // Deletes some expired records, and any expired run but `own` that is left with none. Returns how
  // many records; call it again until that is 0.
  virtual std::int64_t prune_expired(const std::string& own, WallTime at) = 0;
  // Deletes one run's older records, and its older alerts that are not pending.
  virtual void prune(const std::string& run_id, WallTime before) = 0;

  // What a run that can be resumed keeps beside its records. The run must have been saved before
  // any of it is.

  // Keeps other processes from locking that run while this object lasts. False if one has it.
  [[nodiscard]] virtual bool try_lock(const std::string& run_id) = 0;
  virtual void save_command(const Run& run) = 0;
  virtual void save_state(const std::string& run_id, const std::string& name,
                          const std::string& json) = 0;
  // Empty where there is none.
  [[nodiscard]] virtual std::string state(const std::string& run_id,
                                          const std::string& name) const = 0;
  [[nodiscard]] virtual std::vector<std::string> state_names(const std::string& run_id) const = 0;
  [[nodiscard]] virtual std::vector<std::string> states_of_other_runs(
      const std::string& run_id, const std::string& name) const = 0;
  virtual void save_alert(const std::string& run_id, const StoredAlert& alert) = 0;
  // The newest so many, and every one that is pending; oldest first.
  [[nodiscard]] virtual std::vector<StoredAlert> alerts(const std::string& run_id,
                                                        std::int64_t newest) const = 0;
};

}  // namespace tokenpace::store
