#pragma once
// The file beside the store that records what each of the gateway's keys has spent on each day.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/policy.h"

namespace tokenpace::store {

// One thread at a time uses an instance. Everything here throws Error.
class SpendFile {
 public:
  explicit SpendFile(const std::string& path);  // makes it if need be
  ~SpendFile();

  void raise(std::span<const SpendCount> counts);  // where the file has less
  void remove_before(Day day);
  // Those that have risen since this handle last read, whoever wrote them.
  std::vector<SpendCount> read_more();

  [[nodiscard]] bool replaced() const;  // or deleted, so that it has to be opened again
  void remove_orphaned_log() const;     // which comes first

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace tokenpace::store
