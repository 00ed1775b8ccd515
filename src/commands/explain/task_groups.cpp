#include "commands/explain/task_groups.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "base/lists.h"
#include "base/text.h"
#include "commands/common/sliced_runs.h"
#include "model/warning_code.h"
#include "results/summary/budget_split.h"

namespace tokenpace::explain {
namespace {

using results::ResultSummary;

struct TaskGroup {
  ResultSummary result;
  Phase phase;
  bool calls_models = false;  // or tools
  double waited_ms = 0;       // by all its users together

  [[nodiscard]] const std::string& kind() const { return result.info.conditions.target; }
};

bool is_of_traced_tasks(const ResultInfo& info) {
  return results::is_traced(info.conditions) && results::holds_tasks(info.conditions);
}

// The stages hold all that is needed of a traced call, so its own record is not read.
void keep_what_makes_tasks(StoredRun& stored) {
  std::erase_if(stored.results, [](const ResultInfo& info) {
    return !info.conditions.route ||
           (results::is_traced(info.conditions) && !results::holds_tasks(info.conditions));
  });
  if (std::ranges::none_of(stored.results, is_of_traced_tasks)) return;
  // A task that has not shown its kind may be of the one that was chosen.
  for (const ResultInfo& info : stored.store->results(stored.run.id)) {
    if (results::is_of_unknown_kind(info.conditions))
      add_once(stored.results, info, &ResultInfo::index);
  }
}

bool times_first_chunks(const StoredRun& stored) {
  return std::ranges::any_of(stored.store->results(stored.run.id), [](const ResultInfo& info) {
    return results::is_traced(info.conditions) &&
           std::ranges::count(info.notes, name_of(WarningCode::first_token_in_doubt),
                              &Warning::code) > 0;
  });
}

bool has_calls(const Phase& phase) {
  constexpr std::size_t enough = 200;
  for (std::size_t i = 0; i < phase.waits.size(); i += 1 + (phase.waits.size() / enough)) {
    if (std::ranges::any_of(parse_stages(*phase.waits[i].stages),
                            [](const Stage& stage) { return stage.kind != Stage::Kind::span; }))
      return true;
  }
  return false;
}

std::string label_of_group(const ResultInfo& info) {
  const std::string& label = info.slice->label;
  const std::string ending = fmt::format(", {}s", results::noun_of(info.conditions));
  if (label.empty()) return info.conditions.target;
  return label.ends_with(ending) ? label.substr(0, label.size() - ending.size()) : label;
}

// Does it hold only unfinished tasks that lack the span with their kind, or with a key of --by?
bool holds_strays(const ResultSummary& result) {
  return results::is_of_unknown_kind(result.info.conditions) ||
         (result.succeeded == 0 &&
          std::ranges::any_of(result.info.slice->keys,
                              [](const auto& key) { return results::is_unknown(key.second); }));
}

// The longer that tasks take, the more of them are under way, so the groups share by their time.
void share_out_strays(std::vector<TaskGroup>& groups, std::int64_t strays) {
  double all_ms = 0;
  for (const TaskGroup& group : groups) {
    if (holds_strays(group.result)) strays += group.result.unfinished;
    if (group.phase.shares) all_ms += group.waited_ms;
  }
  if (all_ms <= 0) return;
  for (TaskGroup& group : groups)
    group.phase.unfinished += std::llround(static_cast<double>(strays) * group.waited_ms / all_ms);
}

// A health check can outnumber and even outlast all else, but it calls no model and no tool.
void sort_by_importance(std::vector<TaskGroup>& groups) {
  std::map<std::string, std::tuple<bool, bool, double>> kinds;
  for (const TaskGroup& group : groups) {
    auto& [calls_models, has_stages, waited_ms] = kinds[group.kind()];
    calls_models = calls_models || group.calls_models;
    has_stages = has_stages || group.phase.shares;
    waited_ms += group.waited_ms;
  }
  std::vector<std::size_t> order(groups.size());
  for (std::size_t i = 0; i < groups.size(); ++i) {
    groups[i].calls_models = std::get<0>(kinds.at(groups[i].kind()));
    order[i] = i;
  }
  std::ranges::sort(order, std::ranges::greater{}, [&](std::size_t i) {
    const TaskGroup& group = groups[i];
    return std::tuple(kinds.at(group.kind()), group.kind(), group.waited_ms,
                      -group.result.info.index);
  });
  groups = map_to_vector(order, [&](std::size_t i) { return std::move(groups[i]); });
}

// `found` is left with a summary that has no results.
std::vector<TaskGroup> read_groups(const std::vector<StoredRun>& runs,
                                   const results::RunSummary::Selection& selection, double percent,
                                   TaskGroups& found) {
  WaitLog log;
  std::map<std::int64_t, std::int64_t> group_of_result;
  std::int64_t strays = 0;
  found.summary = slice_runs(
      runs, selection, std::nullopt,
      results::Slicer::Listener{
          .on_task = [&](std::int64_t group, const Record& task) { log.add(group, task); },
          .on_unplaced = [&] { ++strays; },
          .on_result =
              [&](std::int64_t group, const ResultInfo& info, const results::Observations& all) {
                group_of_result[info.index] = group;
                log.add_shares(group, all.stages().shares(percent));
              }});
  const bool first_chunks = std::ranges::any_of(runs, times_first_chunks);
  std::vector<TaskGroup> groups;
  for (ResultSummary& result : std::exchange(found.summary.results, {})) {
    if (!results::holds_tasks(result.info.conditions) || result.requests == 0) continue;
    ResultInfo in_log = result.info;
    in_log.index = group_of_result.at(result.info.index);
    TaskGroup& group = groups.emplace_back(std::move(result), log.phases({in_log}).front());
    Phase& phase = group.phase;
    phase.info.index = group.result.info.index;
    phase.first_chunks = first_chunks && results::is_traced(phase.info.conditions);
    group.calls_models = phase.shares && has_calls(phase);
    if (phase.shares)
      group.waited_ms = phase.shares->mean_ms * static_cast<double>(phase.shares->turns);
  }
  share_out_strays(groups, strays);
  return groups;
}

}  // namespace

bool has_traced_tasks(const std::vector<StoredRun>& runs) {
  return std::ranges::any_of(runs, [](const StoredRun& stored) {
    return std::ranges::any_of(stored.results, is_of_traced_tasks);
  });
}

// A task with no trace, tools or spans may be a chat, whose user reads between its calls.
bool most_calls_are_steps(const std::vector<StoredRun>& runs) {
  std::int64_t all = 0;
  std::int64_t steps = 0;
  for (const StoredRun& stored : runs) {
    results::TaskLog tasks;
    const auto take = [&](const Record& call) {
      ++all;
      tasks.add(call);
    };
    stored.for_each_clients_call(take, {results::TaskLog::fields()});
    tasks.for_each([&](const Record& task) {
      const std::vector<Stage> stages = parse_stages(task.stages.value_or(""));
      const auto calls = std::ranges::count(stages, Stage::Kind::model, &Stage::kind);
      if (task.trace_id || calls < std::ssize(stages)) steps += calls;
    });
  }
  return 2 * steps > all;
}

TaskGroups explain_task_groups(std::vector<StoredRun> runs,
                               results::RunSummary::Selection selection, double percent) {
  constexpr std::size_t most_kinds = 4, most_groups = 12;
  constexpr double least_share = 0.05;
  for (StoredRun& stored : runs) keep_what_makes_tasks(stored);
  if (has_traced_tasks(runs) && (!selection.by.empty() || runs.size() > 1))
    selection.by.insert(selection.by.begin(), "kind");
  TaskGroups found;
  std::vector<TaskGroup> groups = read_groups(runs, selection, percent, found);
  sort_by_importance(groups);

  std::vector<std::string> kinds;
  std::vector<ResultSummary> rest;
  for (TaskGroup& group : groups) {
    const TaskGroup& main = groups.front();
    const bool of_a_shown_kind = std::ranges::count(kinds, group.kind()) > 0;
    const bool matters = group.calls_models ||
                         (!main.calls_models && group.waited_ms >= least_share * main.waited_ms);
    const bool has_stages = group.phase.shares.has_value();
    std::optional<Explanation> explanation;
    if (has_stages && found.explained.size() < most_groups &&
        (of_a_shown_kind || (matters && kinds.size() < most_kinds)))
      explanation = explain_wait({std::move(group.phase)}, percent);
    const ResultSummary& result = group.result;
    if (explanation) {
      add_once(kinds, group.kind());
      explanation->label = label_of_group(result.info);
      explanation->keys = result.info.slice->keys;
      found.explained.push_back(std::move(*explanation));
    } else {
      found.others.push_back(
          {label_of_group(result.info), group.kind(), result.requests,
           result.task_ms.n > 0 ? std::optional(result.task_ms.mean) : std::nullopt, has_stages});
    }
    (explanation ? found.summary.results : rest).push_back(std::move(group.result));
  }
  if (found.explained.empty()) found.summary.results = std::move(rest);
  return found;
}

}  // namespace tokenpace::explain
