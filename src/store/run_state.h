#pragma once
// The saved state of a run that can be resumed. Everything here throws Error.

#include <string>

#include "base/error.h"
#include "store/database.h"

namespace tokenpace::store {

// Empty where there is none.
std::string state_of(const Database& database, const std::string& run_id, const std::string& name);

// What such a run keeps beside its records. Only one process at a time can hold it: in a second,
// the constructor throws `taken`.
class RunState {
 public:
  RunState(const std::string& path, std::string run_id, Error taken);
  ~RunState();
  RunState(const RunState&) = delete;
  RunState& operator=(const RunState&) = delete;

  [[nodiscard]] Database& database() { return database_; }
  bool reopen_if_replaced();  // as the database's, and says whether it did

  [[nodiscard]] std::string state(const std::string& name) const {
    return state_of(database_, run_id_, name);
  }
  void save_state(const std::string& name, const std::string& json);  // once the run is saved

 protected:
  Database database_;
  std::string run_id_;

 private:
  void lock();

  Error taken_;
  int lock_ = -1;
};

}  // namespace tokenpace::store
