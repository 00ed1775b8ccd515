#pragma once
// Finds in one task the ways in which agents lose time. docs/design/explain.md gives the rules.
#include <map>
#include <string>
#include <vector>

#include "commands/explain/stage_waits.h"
#include "commands/explain/what_if.h"
#include "stats/length_curve.h"
#include "stats/moments.h"

namespace tokenpace::explain {

// What one task has of a pattern, and how it would go without.
struct Occurrence {
  explicit Occurrence(const Turn& task) : changes(task.stages.size()) {}

  [[nodiscard]] double saved_ms(const Turn& task) const;

  int count = 0;  // of the stages or gaps that are part of it
  std::vector<StageChange> changes;
  double outside_ms = 0;                  // saved outside every stage
  double waited_ms = 0;                   // before retries
  std::map<std::string, double> weights;  // its time, by the stage or the place that it lies in
};

// The calls of that stage which succeeded, but took several times as long as is usual.
Occurrence spikes(const Turn& task, const std::string& name, double usual_ms);

// Which stages are tools, or wrap tools and no model call.
std::vector<bool> tool_steps(std::span<const Stage> stages);
// Did the second begin just as the first ended, and not as a retry of it? A longer pause may hide a
// call that has no span.
bool follows_at_once(const Stage& first, const Stage& second);

Occurrence tools_in_turn(const Turn& task);
Occurrence repeated_calls(const Turn& task);
Occurrence retries(const Turn& task);
Occurrence time_in_no_span(const Turn& task);

// In tokens, of the tasks whose context grew. `cached` is of the last calls that reported any
// count.
struct Growth {
  stats::Moments first, last, cached;
};
// Over the calls with this name. Without a curve, it finds no saving.
Occurrence growing_context(const Turn& task, const std::string& name,
                           const stats::LengthCurve* curve, Growth& growth);

}  // namespace tokenpace::explain
