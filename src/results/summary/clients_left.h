#pragma once
// Judges the requests of a gateway's clients that left before their reply ended.
#include <deque>
#include <vector>

#include "results/summary/verdict.h"

namespace tokenpace::results {

// Such a request is censored: it would have taken longer than its client stayed. The requests that
// took longer than that, and ended, show how likely it was to miss the limit.
class ClientsLeft {
 public:
  ClientsLeft(const std::deque<Sample>& samples, const Clause& clause);

  // `missed` if the limit had passed. Of the rest, as many are `untimed` as are likely to have
  // missed it, and the others are `left_out`.
  Outcome next(const Sample& sample);

 private:
  [[nodiscard]] double chance_of_a_miss(double stayed_ms) const;

  Clause clause_;
  std::vector<double> ended_ms_;  // in order
  double likely_misses_ = 0;      // not yet counted
};

}  // namespace tokenpace::results
