#pragma once
// Makes the records of one trace: its tasks, and their model calls. docs/design/traces.md gives
// the rules.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/record.h"
#include "model/stage.h"
#include "traces/span.h"

namespace tokenpace::traces {

struct TracedCall {
  const Span* span = nullptr;
  Record record;          // its `target` is its model
  std::size_t stage = 0;  // its place among its task's
  bool first_is_chunk = false;
};

struct TracedTask {
  std::uint64_t span = 0;  // that of a voice turn, and 0 for the trace's own task
  Record record;           // its `target` is its kind, or empty where its root has not come
  std::vector<Stage> stages;
  std::vector<TracedCall> calls;
  bool finished = false;
  bool only_calls = false;    // what a conversation did outside its turns, which is no task
  bool lacks_caller = false;  // its root, if any, has a parent that has not come
};

void mark_unfinished(TracedTask& task);

// The records have no ids and no `stages` yet. The spans must have distinct ids.
std::vector<TracedTask> tasks_in(std::span<const Span> spans);

}  // namespace tokenpace::traces
