#pragma once
#include <vector>

#include "core/record.h"

namespace tokenpace {

// The few requests of a result that took longest to their end, and to their first output.
class Slowest {
 public:
  static constexpr std::size_t kept = 6;

  [[nodiscard]] bool would_take(const Record& record) const;
  void add(const Record& record);

  // Each is slowest first.
  [[nodiscard]] const std::vector<Record>& to_end() const { return to_end_; }
  [[nodiscard]] const std::vector<Record>& to_begin() const { return to_begin_; }

 private:
  std::vector<Record> to_end_, to_begin_;
};

}  // namespace tokenpace
