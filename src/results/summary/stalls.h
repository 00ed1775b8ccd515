#pragma once
// Coordinated omission: a virtual user sends nothing while it waits for a stalled server, so the
// requests that would have missed the budget are never measured. This counts them.
#include <cstdint>
#include <deque>

#include "model/budget.h"
#include "model/run.h"
#include "results/summary/sample.h"

namespace tokenpace::results {

// The periods in which requests waited past a clause's limit and no other was answered in time.
struct Stalls {
  std::int64_t count = 0;
  double longest_ms = 0;
  double hidden_misses = 0;  // the requests that the usual pace would have sent into them

  // Of those that held several requests at once, and so were surely the server's.
  std::int64_t shared = 0;
  double shared_misses = 0;  // hidden and measured
};

// None in an open loop or in live traffic, which send whatever the replies do.
Stalls find_stalls(const std::deque<Sample>& samples, const Clause& clause,
                   const Conditions& conditions);

}  // namespace tokenpace::results
