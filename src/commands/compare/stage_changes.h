#pragma once
// How each stage's time on the critical path differs between two sides.
#include <optional>
#include <string>
#include <vector>

#include "results/summary/stage_shares.h"

namespace tokenpace::compare {

struct StageChange {
  struct Times {
    double before_ms = 0, after_ms = 0;
    bool slower = false;  // clearly, and by a fair part of what the whole wait rose by

    [[nodiscard]] double rise_ms() const { return after_ms - before_ms; }
  };
  std::string name;
  Times mean, tail;
  // One side has it too often for the other to lack it by chance.
  bool is_new = false, is_gone = false;
};

// The largest rise in the mean comes first. `margin` is the share by which a time may rise and be
// no slower.
std::vector<StageChange> stage_changes(const results::StageShares& before,
                                       const results::StageShares& after, double margin);

// The one that rose most among the slower. Null where there is none.
const StageChange* slower_stage(const std::vector<StageChange>& stages,
                                StageChange::Times StageChange::* times);

}  // namespace tokenpace::compare
