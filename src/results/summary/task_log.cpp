#include "results/summary/task_log.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/hash.h"
#include "base/text.h"
#include "model/annotations.h"

namespace tokenpace::results {
namespace {

template <class T, std::int64_t PerUnit>
std::optional<T> unpacked(Packed<PerUnit> figure) {
  return std::isnan(figure) ? std::nullopt : std::optional(static_cast<T>(figure));
}

std::optional<std::string> copy_of(const std::string* text) {
  return text != nullptr ? std::optional(*text) : std::nullopt;
}

// One target may serve every kind of call.
std::string name_of_call(const std::string& target, const std::string& api) {
  return operation_of(api) == Operation::generation ? target : fmt::format("{} ({})", target, api);
}

std::uint64_t trace_of(const Record& record) {
  return record.trace_id ? hash_of(*record.trace_id) : 0;
}

}  // namespace

std::vector<std::string_view> TaskLog::fields() {
  return split(
      "id task started_at target api status quota duration_ms total_ms ttft_ms gateway_queue_ms "
      "input_tokens cached_tokens output_tokens trace_id spans tenant tools untimed stages",
      ' ');
}

TaskLog::Text TaskLog::keep(const std::optional<std::string>& text) {
  return text ? &*texts_.insert(*text).first : nullptr;
}

void TaskLog::add_traced(const Record& task) {
  if (task.trace_id) traces_.emplace(keep(task.tenant), trace_of(task));
  for (const Stage& stage : parse_stages(task.stages.value_or(""))) {
    if (stage.request) traced_calls_.insert(*stage.request);
  }
  auto& latest = latest_traced_[keep(task.tenant)];
  latest.emplace(task.id, task);
  if (latest.size() > LatestTasks::most_shown) latest.erase(latest.begin());
}

void TaskLog::add(const Record& record) {
  if (!record.task) return;
  if (is_a_task(record)) {
    add_traced(record);
    return;
  }
  Task& task = tasks_[*record.task];
  if (record.id == record.task || !task.trace_id) task.trace_id = record.trace_id;
  task.tenant = keep(record.tenant);
  // Speech that opens with silence is heard after its last byte has come.
  const double ms = std::max(record.duration_ms.value_or(0), record.total_ms.value_or(0));
  const Call call{.id = record.id,
                  .started_at = record.started_at,
                  .ms = std::optional(ms),
                  .queue_ms = record.gateway_queue_ms,
                  .ttft_ms = record.ttft_ms,
                  .input_tokens = record.input_tokens,
                  .cached_tokens = record.cached_tokens,
                  .output_tokens = record.output_tokens,
                  .target = keep(record.target),
                  .api = keep(record.api),
                  .spans = keep(record.spans),
                  .tools = keep(record.tools),
                  .trace = trace_of(record),
                  .status = record.status,
                  .untimed = record.untimed.value_or(false),
                  .over_own_limit = record.target == no_target && record.quota == QuotaHit::rate};
  const auto order = [](const Call& each) { return std::pair(each.started_at, each.id); };
  task.calls.insert(std::ranges::upper_bound(task.calls, order(call), {}, order), call);
}

bool TaskLog::is_whole(std::int64_t id, const Task& task) const {
  return std::ranges::count(task.calls, id, &Call::id) > 0 &&
         std::ranges::none_of(task.calls, [&](const Call& call) {
           return traces_.contains({task.tenant, call.trace}) ||
                  traces_.contains({nullptr, call.trace}) || traced_calls_.contains(call.id);
         });
}

// From the first call's start, so the application's spans before it are at negative times.
std::vector<Stage> TaskLog::stages_of(const Task& task) {
  const WallTime origin = task.calls.front().started_at;
  std::vector<Stage> stages;
  for (const Call& call : task.calls) {
    const double start_ms = to_ms(call.started_at - origin);
    Stage& stage = stages.emplace_back();
    stage.name = name_of_call(*call.target, *call.api);
    stage.start_ms = start_ms;
    stage.ms = call.ms;
    stage.gateway_queue_ms = unpacked<double>(call.queue_ms);
    stage.ttft_ms = unpacked<double>(call.ttft_ms);
    stage.status = call.status;
    stage.request = call.id;
    stage.api = *call.api;
    stage.input_tokens = unpacked<std::int64_t>(call.input_tokens);
    stage.cached_tokens = unpacked<std::int64_t>(call.cached_tokens);
    stage.output_tokens = unpacked<std::int64_t>(call.output_tokens);
    if (call.spans == nullptr) continue;
    for (const AppSpan& span : parse_spans(*call.spans).value_or(std::vector<AppSpan>{})) {
      stages.push_back({.kind = Stage::Kind::span,
                        .name = span.name,
                        .start_ms = start_ms - span.ago_ms - span.ms,
                        .ms = span.ms});
    }
  }
  sort_stages(stages);

  // What follows a reply that called tools, until the next thing that was seen, is those tools.
  std::vector<Stage> tools;
  for (const Call& call : task.calls) {
    if (call.tools == nullptr) continue;
    const double end_ms = to_ms(call.ended_at() - origin);
    const auto next = std::ranges::lower_bound(stages, end_ms, {}, &Stage::start_ms);
    if (next == stages.end()) continue;
    tools.push_back({.kind = Stage::Kind::tool,
                     .name = fmt::format("{}", fmt::join(split(*call.tools, ','), " + ")),
                     .start_ms = end_ms,
                     .ms = next->start_ms - end_ms});
  }
  stages.insert(stages.end(), tools.begin(), tools.end());
  sort_stages(stages);
  return stages;
}

Record TaskLog::record_of(std::int64_t id, const Task& task) {
  std::vector<Stage> stages = stages_of(task);
  const double first_ms = stages.front().start_ms;
  double total_ms = 0;
  for (Stage& stage : stages) {
    stage.start_ms = to_ms(from_ms(stage.start_ms - first_ms));
    stage.ms = to_ms(from_ms(stage.ms));
    total_ms = std::max(total_ms, to_ms(from_ms(stage.start_ms + stage.ms)));
  }
  Record record;
  record.task = record.id = id;
  record.scheduled_at = record.started_at = time_after(task.calls.front().started_at, first_ms);
  record.target = tasks_target;
  record.api = task_api;
  record.duration_ms = total_ms;
  record.trace_id = task.trace_id;
  record.tenant = copy_of(task.tenant);
  record.stages = stages_text(stages);
  if (std::ranges::any_of(task.calls, &Call::untimed)) record.untimed = true;

  // A client that gave up on a call, or met its own limit, may go on. Its time then counts.
  const auto gave_up = [](const Call& call) {
    return call.status == Status::cancelled || call.over_own_limit;
  };
  const auto failed = std::ranges::find_if(
      task.calls, [&](const Call& call) { return call.status != Status::ok && !gave_up(call); });
  if (failed != task.calls.end()) {
    record.status = failed->status;
    record.failed_stage = name_of_call(*failed->target, *failed->api);
    record.error =
        fmt::format("its call to {} ended as {}", *record.failed_stage, name_of(failed->status));
  } else if (gave_up(task.calls.back())) {
    record.status = Status::cancelled;
  } else {
    record.task_ms = record.total_ms = total_ms;
  }
  return record;
}

void TaskLog::for_each(const std::function<void(const Record&)>& take) const {
  std::vector<std::pair<WallTime, std::int64_t>> order;
  WallTime last_seen = WallTime::min();
  Duration longest_tool{};
  for (const auto& [id, task] : tasks_) {
    const Call& first = task.calls.front();
    for (const Call* before = nullptr; const Call& call : task.calls) {
      last_seen = std::max(last_seen, call.ended_at());
      if (before != nullptr && before->tools != nullptr)
        longest_tool = std::max<Duration>(longest_tool, call.started_at - before->ended_at());
      before = &call;
    }
    const bool staged = task.calls.size() > 1 || first.spans != nullptr;
    if (is_whole(id, task) && (staged || (task.trace_id && first.status != Status::ok)))
      order.emplace_back(first.started_at, id);
  }
  std::ranges::sort(order);
  for (std::int64_t position = 0; const auto& [began, id] : order) {
    const Task& task = tasks_.at(id);
    Record record = record_of(id, task);
    record.position = position++;
    // Its tools may still have been running when the records end.
    const Call& last = task.calls.back();
    if (last.tools != nullptr && last_seen - last.ended_at() <= longest_tool) {
      record.untimed = true;
      record.finish_reason = unfinished_reason;
      record.task_ms = record.total_ms = std::nullopt;
    }
    take(record);
  }
}

std::vector<Waterfall> TaskLog::latest() const {
  LatestTasks latest;
  for (const auto& [id, task] : tasks_) {
    if (is_whole(id, task) && (task.calls.size() > 1 || task.calls.front().spans != nullptr))
      latest.add(copy_of(task.tenant), id);
  }
  std::map<std::int64_t, const Record*> traced;
  for (const auto& [tenant, tasks] : latest_traced_) {
    for (const auto& [id, task] : tasks) {
      latest.add(copy_of(tenant), id);
      traced[id] = &task;
    }
  }
  std::vector<Waterfall> found;
  for (const std::int64_t id : latest.chosen())
    found.push_back(traced.contains(id) ? waterfall_of_traced(*traced[id])
                                        : waterfall_of(record_of(id, tasks_.at(id))));
  std::ranges::reverse(found);
  return found;
}

ResultInfo result_of_tasks(std::span<const ResultInfo> results) {
  ResultInfo info;
  Conditions& conditions = info.conditions;
  conditions.target = tasks_target;
  conditions.api = task_api;
  conditions.route = "";
  conditions.stream = false;
  conditions.concurrency = conditions.input_tokens = conditions.output_tokens = std::nullopt;
  for (const ResultInfo& other : results) {
    info.index = std::max(info.index, other.index + 1);
    info.ending = other.ending;
    conditions.simulated = conditions.simulated || other.conditions.simulated;
  }
  return info;
}

}  // namespace tokenpace::results
