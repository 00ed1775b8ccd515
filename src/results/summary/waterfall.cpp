#include "results/summary/waterfall.h"

#include <algorithm>
#include <tuple>

namespace tokenpace::results {
namespace {

using Kind = Stage::Kind;

constexpr double shortest_gap_ms = 0.5;

double tidy(double ms) { return to_ms(from_ms(ms)); }

// `stages` are sorted.
double covered_ms(const std::vector<Stage>& stages, std::initializer_list<Kind> kinds,
                  std::vector<Stage>* gaps = nullptr) {
  double total = 0;
  double until = 0;
  for (const Stage& stage : stages) {
    if (std::ranges::count(kinds, stage.kind) == 0) continue;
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

void sort_stages(std::vector<Stage>& stages) {
  std::ranges::sort(stages, {}, [](const Stage& stage) {
    return std::tie(stage.start_ms, stage.request, stage.name);
  });
}

Waterfall waterfall_of(const Record& task) {
  Waterfall found{.task = task.id,
                  .trace_id = task.trace_id,
                  .started_at = task.started_at,
                  .total_ms = task.duration_ms.value_or(0),
                  .stages = parse_stages(task.stages.value_or(""))};
  std::vector<Stage>& stages = found.stages;
  found.calls = std::ranges::count(stages, Kind::model, &Stage::kind);
  found.model_ms = tidy(covered_ms(stages, {Kind::model}));
  found.span_ms = tidy(covered_ms(stages, {Kind::model, Kind::span}) - found.model_ms);
  found.tool_ms = tidy(found.total_ms - found.model_ms - found.span_ms);
  std::vector<Stage> gaps;
  covered_ms(stages, {Kind::model, Kind::span, Kind::tool}, &gaps);
  stages.insert(stages.end(), gaps.begin(), gaps.end());
  sort_stages(stages);
  stages.resize(std::min(stages.size(), Waterfall::most_stages));
  return found;
}

Waterfall waterfall_of_traced(Record task) {
  const std::vector<Stage> all = parse_stages(task.stages.value_or(""));
  std::vector<bool> has_parts(all.size());
  std::vector<bool> is_a_part(all.size());  // of a call or a tool
  std::vector<Stage> shown;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto parent = all[i].parent;
    if (!parent) continue;
    has_parts[*parent] = true;
    is_a_part[i] = is_a_part[*parent] || all[*parent].kind != Stage::Kind::span;
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].kind == Stage::Kind::span && (has_parts[i] || is_a_part[i])) continue;
    // What a voice turn began before its wait, or a task left running, is outside its time.
    Stage stage = all[i];
    const double end_ms = std::min(stage.start_ms + stage.ms, task.duration_ms.value_or(0));
    stage.start_ms = std::max(stage.start_ms, 0.0);
    stage.ms = to_ms(from_ms(end_ms - stage.start_ms));
    stage.parent = stage.repeats = std::nullopt;
    if (stage.ms >= 0) shown.push_back(std::move(stage));
  }
  sort_stages(shown);
  task.stages = stages_text(shown);
  return waterfall_of(task);
}

}  // namespace tokenpace::results
