#pragma once
// Takes the calls of one stage out of turns, so that they can be split like a target's own.
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "commands/explain/waits.h"
#include "results/summary/critical_path.h"

namespace tokenpace::explain {

// A turn or a task, with its stages read.
struct Turn {
  explicit Turn(const Wait& of);

  // The places of each two stages on the critical path that have one parent, where the second
  // follows the first.
  [[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> successions() const;
  // Which stages are plain spans around others that count under their own names.
  [[nodiscard]] std::vector<bool> wrappers() const;

  Wait whole;
  std::vector<Stage> stages;
  std::vector<std::size_t> owners;  // see stage_owners()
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
