#pragma once
// What a watch keeps beside its records, such as its alerts. Everything here throws Error.

#include <string>
#include <vector>

#include "store/run_state.h"

namespace tokenpace::store {

class WatchStore : public RunState {
 public:
  WatchStore(const std::string& path, const std::string& run_id);

  [[nodiscard]] std::vector<std::string> state_names() const;
  [[nodiscard]] std::vector<std::string> others_states(
      const std::string& name) const;  // of other runs
  // These need the run to have been saved.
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
};

}  // namespace tokenpace::store
