#include "results/summary/critical_path.h"

#include <algorithm>

#include "model/api.h"

namespace tokenpace::results {
namespace {

// One level of the walk: a stage, or the task itself, and the parts that are still to be looked at.
struct PathLevel {
  std::optional<std::size_t> stage;
  double floor_ms = 0;
  std::size_t next = 0;
  bool entered = false;  // one of its parts is on the path
};

}  // namespace

std::vector<PathSegment> critical_path(std::span<const Stage> stages, double wait_ms) {
  // The last list is the task's own. Each has the latest to hand off first.
  std::vector<std::vector<std::size_t>> parts(stages.size() + 1);
  for (std::size_t i = 0; i < stages.size(); ++i) {
    if (!stages[i].background) parts[stages[i].parent.value_or(std::ssize(stages))].push_back(i);
  }
  for (auto& list : parts)
    std::ranges::sort(list, std::greater(),
                      [&](auto i) { return std::pair(stages[i].handed_off_at(), i); });

  std::vector<PathSegment> path;
  double cursor = wait_ms;
  const auto go_back_to = [&](double ms, std::optional<std::size_t> stage) {
    if (ms >= cursor) return;
    path.push_back({stage, ms, cursor - ms});
    cursor = ms;
  };
  std::vector<PathLevel> levels(1);
  while (!levels.empty()) {
    PathLevel& level = levels.back();
    const auto& list = parts[level.stage.value_or(stages.size())];
    const auto began_in_time = [&](std::size_t i) {
      return stages[i].start_ms < cursor && stages[i].handed_off_at() > level.floor_ms;
    };
    // One that was still running when the next began is not what that one waited for, unless no
    // other stage is left to explain the time.
    const auto ended_in_time = [&](std::size_t i) {
      return began_in_time(i) &&
             (!level.entered || stages[i].handed_off_at() <= cursor + clock_tolerance_ms);
    };
    const auto rest = std::span(list).subspan(level.next);
    auto found = std::ranges::find_if(rest, ended_in_time);
    if (found == rest.end()) found = std::ranges::find_if(rest, began_in_time);
    if (found == rest.end() || cursor <= level.floor_ms) {
      go_back_to(level.floor_ms, level.stage);
      levels.pop_back();
      continue;
    }
    const Stage& stage = stages[*found];
    go_back_to(stage.handed_off_at(), level.stage);
    level.entered = true;
    if (found == rest.begin()) ++level.next;
    levels.push_back({.stage = *found, .floor_ms = std::max(stage.start_ms, level.floor_ms)});
  }
  std::ranges::reverse(path);
  return path;
}

std::optional<double> staged_wait_ms(const Record& record) {
  if (record.status != Status::ok) return std::nullopt;
  // The last call of a replayed task has that task's stages.
  const Operation operation = operation_of(record.api);
  return operation == Operation::task || operation == Operation::generation ? record.task_ms
                                                                            : record.ttfo_ms;
}

}  // namespace tokenpace::results
