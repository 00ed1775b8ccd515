#include "results/summary/task_times.h"

#include <algorithm>

#include "model/annotations.h"

namespace tokenpace::results {

std::vector<std::string_view> TaskTimes::fields() {
  return {"id", "task", "started_at", "duration_ms", "spans"};
}

void TaskTimes::add(const Record& record) {
  if (!record.task) return;
  Task& task = tasks_[*record.task];
  const auto cover = [&](double from_start_ms, double ms) {
    task.began = std::min(task.began, time_after(record.started_at, from_start_ms));
    task.ended = std::max(task.ended, time_after(record.started_at, from_start_ms + ms));
  };
  cover(0, record.duration_ms.value_or(0));
  for (const AppSpan& span :
       parse_spans(record.spans.value_or("")).value_or(std::vector<AppSpan>{}))
    cover(-span.ago_ms - span.ms, span.ms);
  task.last_call = std::max(task.last_call, record.id);
  task.has_first_call = task.has_first_call || record.id == record.task;
  task.has_stages = task.has_stages || record.id != record.task || record.spans;
}

void TaskTimes::fill(Record& record) const {
  const auto found = record.task ? tasks_.find(*record.task) : tasks_.end();
  if (found == tasks_.end()) return;
  const Task& task = found->second;
  if (task.has_first_call && task.has_stages && record.id == task.last_call)
    record.task_ms = to_ms(task.ended - task.began);
}

}  // namespace tokenpace::results
