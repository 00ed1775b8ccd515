#pragma once
// Takes the calls of one stage out of turns, so that they can be split like a target's own.
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "commands/explain/waits.h"
#include "results/summary/critical_path.h"

namespace tokenpace::explain {

// A turn or a task, with its stages read.
struct Turn {
  explicit Turn(const Wait& of);

  Wait whole;
  std::vector<Stage> stages;
  std::vector<results::PathSegment> path;
  bool in_tail = false;
};

// What kind of call a stage is. Nothing for a span or a tool of which only the time is known.
std::optional<Operation> operation_in(const Stage& stage, const Conditions& turns);

Wait wait_of(const Stage& stage, Operation operation, const Wait& turn);

// For each of these stages that is a call: its calls in each of `turns`, in that order, and then
// those of `others` that were sent to it alone.
std::map<std::string, std::vector<Phase>> stage_phases(std::span<const std::string> names,
                                                       std::span<const Phase> turns,
                                                       std::span<const Phase> others);

}  // namespace tokenpace::explain
