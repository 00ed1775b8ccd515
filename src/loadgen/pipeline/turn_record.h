#pragma once
// Makes the one record of a turn from those of its calls.

#include <optional>
#include <span>

#include "loadgen/pipeline/plan.h"

namespace tokenpace::pipeline {

// One call of a turn.
struct StageCall {
  std::size_t place = 0;  // of its stage
  Instant due;            // when its input had arrived
  Instant began;          // when we had read that, and had made its request
  Instant ended;
  std::optional<Instant> first_token, first_output, last_output;
  std::optional<Instant> handoff;  // of its first sentence, where speech begins with that
  bool background = false;
  Record record;
};

struct TurnEnd {
  Instant began, ended;
  const audio::Playback& playback;
  std::optional<std::size_t> failed;  // the call that failed the turn
  std::optional<llm::Cut> cut;        // why it ended early, where no call's record says so
};

// `calls` has one at least, and is in the order that they began. The dates are left to the caller.
Record turn_record(const TurnPlan& plan, std::span<const StageCall> calls, const TurnEnd& end);

}  // namespace tokenpace::pipeline
