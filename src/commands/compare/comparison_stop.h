#pragma once
// The rule for when two targets have had enough requests to be compared.
#include <cstdint>
#include <utility>

#include "commands/compare/pair_comparison.h"

namespace tokenpace::compare {

class ComparisonStop {
 public:
  // For each side. It goes past the requests only while something looks worse.
  static constexpr std::int64_t most_requests = 3'000;
  static constexpr Duration most_time = 10min;

  ComparisonStop(CompareRule rule, double share_of_risk)
      : rule_(std::move(rule)), share_of_risk_(share_of_risk) {}

  // Cheap enough to ask after every request. Once true, it stays so.
  bool enough(const ComparedSide& before, const ComparedSide& after);

 private:
  [[nodiscard]] bool look(const ComparedSide& before, const ComparedSide& after) const;

  CompareRule rule_;
  double share_of_risk_;
  std::int64_t next_look_ = 0;  // in requests, of both sides
  bool period_covered_ = false;
  bool enough_ = false;
};

}  // namespace tokenpace::compare
