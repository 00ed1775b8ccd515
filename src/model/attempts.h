#pragma once
// The attempts that the gateway made at a request, other than the one that answered.

#include <string>
#include <string_view>
#include <vector>

#include "base/value.h"
#include "model/record.h"

namespace tokenpace::inline model {

constexpr std::string_view outrun = "outrun";  // the outcome of an attempt that lost a race

struct OtherAttempt {
  std::string target, outcome;
  double began_ms = 0, ms = 0;

  [[nodiscard]] bool failed() const {
    return outcome != outrun && outcome != name_of(Status::cancelled);
  }
};

// A record's `tried` has their targets and outcomes: "large: timeout, small: HTTP 500".
void add_tried(Record& record, const OtherAttempt& attempt);
std::vector<OtherAttempt> other_attempts_in(std::string_view tried);

inline bool has_failed_over(const Record& record) {
  return record.attempts > (record.hedged == true ? 2 : 1);
}

}  // namespace tokenpace::inline model
