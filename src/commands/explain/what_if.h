#pragma once
// Replays a turn with some of its stages changed, to find what its wait would have been.
#include <optional>
#include <span>

#include "model/stage.h"

namespace tokenpace::explain {

struct StageChange {
  double saved_ms = 0;                     // it hands off this much sooner
  bool joins_previous = false;             // it starts with the stage that it waited for
  std::optional<std::size_t> starts_with;  // or with this earlier one, which has the same parent
};

// `changes` has one for each stage. A stage is taken to wait for all those beside it that had
// handed off when it began, and the time between stages stays as it was. So a saving ends where
// another stage becomes the slowest.
double saved_by(std::span<const Stage> stages, double wait_ms,
                std::span<const StageChange> changes);

}  // namespace tokenpace::explain
