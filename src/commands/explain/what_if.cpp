#include "commands/explain/what_if.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <queue>
#include <vector>

#include "results/summary/critical_path.h"

namespace tokenpace::explain {
namespace {

struct ReplayedStage {
  double old_handoff = 0, start = 0, handoff = 0;

  auto operator<=>(const ReplayedStage&) const = default;
};

// How much sooner the last of these stages hands off. They are the parts of something that ends
// at `end_ms`.
double replay_parts(std::span<const Stage> stages, std::vector<std::size_t>& parts, double end_ms,
                    std::span<const StageChange> changes, std::span<double> starts) {
  std::ranges::sort(parts, {}, [&](std::size_t i) { return std::pair(stages[i].start_ms, i); });
  std::priority_queue<ReplayedStage, std::vector<ReplayedStage>, std::greater<>> running;
  std::optional<ReplayedStage> previous;  // the last to have handed off
  double ready_ms = 0;                    // when all that have would now be done
  const auto finish_until = [&](double ms) {
    for (; !running.empty() && running.top().old_handoff <= ms; running.pop()) {
      ready_ms = previous ? std::max(ready_ms, running.top().handoff) : running.top().handoff;
      if (!previous || running.top() > *previous) previous = running.top();
    }
  };
  for (const std::size_t i : parts) {
    const Stage& stage = stages[i];
    if (stage.start_ms >= end_ms) break;
    finish_until(stage.start_ms + results::clock_tolerance_ms);
    double start = stage.start_ms;
    if (previous)
      start =
          changes[i].joins_previous ? previous->start : start + ready_ms - previous->old_handoff;
    if (changes[i].starts_with) start = std::min(start, starts[*changes[i].starts_with]);
    starts[i] = start;
    const double handoff = std::min(stage.handed_off_at(), end_ms);
    running.push(
        {handoff, start, start + std::max(handoff - stage.start_ms - changes[i].saved_ms, 0.0)});
  }
  finish_until(end_ms);
  return previous ? std::max(previous->old_handoff - ready_ms, 0.0) : 0;
}

}  // namespace

double saved_by(std::span<const Stage> stages, double wait_ms,
                std::span<const StageChange> changes) {
  std::vector<std::vector<std::size_t>> parts(stages.size() + 1);
  for (std::size_t i = 0; i < stages.size(); ++i) {
    if (!stages[i].background) parts[stages[i].parent.value_or(std::ssize(stages))].push_back(i);
  }
  // A stage comes before its parts, so going backwards settles the inner ones first.
  std::vector all(changes.begin(), changes.end());
  std::vector<double> starts(stages.size());
  for (std::size_t i = stages.size(); i-- > 0;)
    all[i].saved_ms +=
        replay_parts(stages, parts[i], std::min(stages[i].handed_off_at(), wait_ms), all, starts);
  return replay_parts(stages, parts.back(), wait_ms, all, starts);
}

}  // namespace tokenpace::explain
