#pragma once
// Finds what the slowest requests have in common.
#include <span>
#include <string>
#include <vector>

#include "commands/explain/waits.h"

namespace tokenpace::explain {

// A kind of request that holds more of the tail than chance explains.
struct TailDriver {
  std::string code, description;
  double share_of_all = 0, share_of_tail = 0;
  double extra_ms = 0;  // its mean wait, over that of the others
};

// The one that holds most of the tail beyond its due comes first.
std::vector<TailDriver> tail_drivers(std::span<const Wait> waits, double percent,
                                     Operation operation);

}  // namespace tokenpace::explain
