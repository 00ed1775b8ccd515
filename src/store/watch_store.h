#pragma once
#include <string>
#include <vector>

#include "store/database.h"

namespace tokenpace {

// What a watch keeps beside its records. Only one process at a time can hold a run's. Everything
// here throws Error.
class WatchStore {
 public:
  WatchStore(const std::string& path, std::string run_id);
  ~WatchStore();
  WatchStore(const WatchStore&) = delete;
  WatchStore& operator=(const WatchStore&) = delete;

  [[nodiscard]] Database& database() { return database_; }

  [[nodiscard]] std::string state(const std::string& name) const;  // empty where there is none
  [[nodiscard]] std::vector<std::string> state_names() const;
  [[nodiscard]] std::vector<std::string> others_states(
      const std::string& name) const;  // of other runs
  // These need the run to have been saved.
  void save_state(const std::string& name, const std::string& json);
  void save_command(const std::optional<std::string>& command);

  struct StoredAlert {
    std::string id;
    WallTime at;
    std::string json;
    bool pending = false;  // for its webhook
  };
  void save_alert(const StoredAlert& alert);
  // The newest so many, and every one that is pending; oldest first.
  [[nodiscard]] std::vector<StoredAlert> alerts(std::int64_t newest) const;

  // Of this run alone. Returns how many records went.
  std::int64_t prune(WallTime before);

 private:
  Database database_;
  std::string run_id_;
  int lock_ = -1;
};

}  // namespace tokenpace
