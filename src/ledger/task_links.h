#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ledger/entry.h"

namespace tokenpace::ledger {

// Joins requests that share a trace, or continue a conversation, into a task, in fixed memory. A
// task goes by the id of its first request to end.
class TaskLinks {
 public:
  static constexpr Duration longest_pause = 1h;

  void link(const Entry& entry, Record& record);  // sets its task and step

 private:
  struct Link {
    std::uint64_t key = 0;
    std::int64_t task = 0, step = 0;
    WallTime at;
  };
  using Set = std::array<Link, 4>;

  [[nodiscard]] const Link* find(std::uint64_t key, WallTime at) const;
  void keep(std::uint64_t key, const Record& record);

  std::vector<Set> sets_{32'768};
};

}  // namespace tokenpace::ledger
