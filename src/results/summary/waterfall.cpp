#include "results/summary/waterfall.h"

#include <algorithm>

#include "base/text.h"
#include "model/annotations.h"

namespace tokenpace::results {
namespace {

using Kind = Stage::Kind;

constexpr double shortest_gap_ms = 0.5;

double tidy(double ms) { return to_ms(from_ms(ms)); }

void sort(std::vector<Stage>& stages) {
  std::ranges::sort(stages, {},
                    [](const Stage& stage) { return std::pair(stage.start_ms, stage.request); });
}

// `stages` are sorted.
double covered_ms(const std::vector<Stage>& stages, bool models_only,
                  std::vector<Stage>* gaps = nullptr) {
  double total = 0;
  double until = 0;
  for (const Stage& stage : stages) {
    if (models_only && stage.kind != Kind::model) continue;
    if (gaps != nullptr && stage.start_ms - until >= shortest_gap_ms)
      gaps->push_back({.kind = Kind::tool,
                       .name = "between calls",
                       .start_ms = tidy(until),
                       .ms = tidy(stage.start_ms - until)});
    total += std::max(stage.start_ms + stage.ms - std::max(until, stage.start_ms), 0.0);
    until = std::max(until, stage.start_ms + stage.ms);
  }
  return total;
}

}  // namespace

std::vector<std::string_view> LatestTasks::fields() { return {"id", "task", "spans", "tenant"}; }

void LatestTasks::add(const Record& record) {
  if (record.task && (record.task != record.id || record.spans)) add(record.tenant, *record.task);
}

void LatestTasks::add(const std::optional<std::string>& tenant, std::int64_t task) {
  auto& tasks = by_tenant_[tenant];
  tasks.insert(task);
  if (tasks.size() > most_shown) tasks.erase(std::prev(tasks.end()));
}

std::set<std::int64_t> LatestTasks::chosen() const {
  std::vector<std::pair<std::int64_t, std::int64_t>> ranked;  // each tenant's newest comes first
  for (const auto& [tenant, tasks] : by_tenant_) {
    for (std::int64_t turn = 0; const std::int64_t task : tasks) ranked.emplace_back(turn--, task);
  }
  std::ranges::sort(ranked, std::greater());
  ranked.resize(std::min(ranked.size(), most_shown));
  std::set<std::int64_t> found;
  for (const auto& [turn, task] : ranked) found.insert(task);
  return found;
}

std::vector<std::string_view> TaskLog::fields() {
  return split(
      "id task started_at target status duration_ms ttft_ms gateway_queue_ms trace_id spans tenant",
      ' ');
}

void TaskLog::add(const Record& record) {
  if (!record.task) return;
  tasks_[*record.task].push_back({record.started_at,
                                  {.name = record.target,
                                   .ms = record.duration_ms.value_or(0),
                                   .queue_ms = record.gateway_queue_ms,
                                   .ttft_ms = record.ttft_ms,
                                   .status = record.status,
                                   .request = record.id},
                                  record.trace_id,
                                  record.spans,
                                  record.tenant});
}

Waterfall TaskLog::waterfall_of(std::int64_t task, const std::vector<Call>& calls) {
  const WallTime origin = calls.front().started_at;
  Waterfall found{.task = task, .trace_id = calls.front().trace_id, .calls = std::ssize(calls)};
  std::vector<Stage>& stages = found.stages;
  for (const Call& call : calls) {
    const double start_ms = to_ms(call.started_at - origin);
    stages.emplace_back(call.stage).start_ms = start_ms;
    for (const AppSpan& span :
         parse_spans(call.spans.value_or("")).value_or(std::vector<AppSpan>{}))
      stages.push_back({.kind = Kind::span,
                        .name = span.name,
                        .start_ms = start_ms - span.ago_ms - span.ms,
                        .ms = span.ms});
  }
  sort(stages);
  const double first_ms = stages.front().start_ms;
  found.started_at = time_after(origin, first_ms);
  for (Stage& stage : stages) {
    stage.start_ms = tidy(stage.start_ms - first_ms);
    found.total_ms = std::max(found.total_ms, tidy(stage.start_ms + stage.ms));
  }
  std::vector<Stage> gaps;
  found.model_ms = tidy(covered_ms(stages, true));
  found.span_ms = tidy(covered_ms(stages, false, &gaps) - found.model_ms);
  found.tool_ms = tidy(found.total_ms - found.model_ms - found.span_ms);
  stages.insert(stages.end(), gaps.begin(), gaps.end());
  sort(stages);
  stages.resize(std::min(stages.size(), most_stages));
  return found;
}

std::vector<Waterfall> TaskLog::latest() const {
  LatestTasks latest;
  for (const auto& [task, calls] : tasks_) {
    const bool whole = std::ranges::any_of(
        calls, [first = task](const Call& call) { return call.stage.request == first; });
    if (whole && (calls.size() > 1 || calls.front().spans)) latest.add(calls.front().tenant, task);
  }
  std::vector<Waterfall> found;
  for (const std::int64_t task : latest.chosen())
    found.push_back(waterfall_of(task, tasks_.at(task)));
  std::ranges::reverse(found);
  return found;
}

}  // namespace tokenpace::results
