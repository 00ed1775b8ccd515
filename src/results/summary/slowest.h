#pragma once
// Keeps the slowest requests of a result, for its page.
#include <vector>

#include "model/record.h"

namespace tokenpace::results {

// The few requests of a result that took longest to their end, and to their first output.
class Slowest {
 public:
  static constexpr std::size_t kept = 6;

  // Each is slowest first. They are kept apart, so that timeouts do not crowd out every reply.
  struct Lists {
    std::vector<Record> succeeded, failed;
  };

  [[nodiscard]] bool would_take(const Record& record) const;
  void add(const Record& record);

  [[nodiscard]] const Lists& to_end() const { return to_end_; }
  // One that failed before any output counts as having waited until then.
  [[nodiscard]] const Lists& to_begin() const { return to_begin_; }

 private:
  Lists to_end_, to_begin_;
};

}  // namespace tokenpace::results
