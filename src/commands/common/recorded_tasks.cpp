#include "commands/common/recorded_tasks.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "model/technique.h"
#include "model/text_call.h"

namespace tokenpace::inline commands {
namespace {

class TaskRowReader {
 public:
  explicit TaskRowReader(const StoredRun& stored) : stored_(stored) {}

  std::vector<loadgen::TaskRow> read() && {
    scan(false, [&](const Record& task) { add_task(task); });
    results::TaskLog log;
    scan(true, [&](const Record& call) {
      if (!in_a_row_.contains(call.id) && !add_as_its_task(call)) log.add(call);
    });
    log.for_each([&](const Record& task) { add_task(task); });
    scan(true, [&](const Record& call) {
      // A request that was its client's own mistake asked nothing of a model.
      const bool mistake = call.status == Status::http_error && call.http_status < 500;
      if (in_a_row_.contains(call.id) || mistake) return;
      Stage stage = stage_of(call, call.target, 0);
      stage.request = call.id;
      rows_.push_back({call.started_at, stages_text({&stage, 1}), stage.ms, true, true});
    });
    const auto hashed = hashed_calls();
    for (loadgen::TaskRow& row : rows_) row.hashed = hashed;
    return std::move(rows_);
  }

 private:
  [[nodiscard]] std::shared_ptr<const loadgen::RecordedCalls> hashed_calls() const {
    struct Call {
      std::string prefix_hashes, request_hash;
      std::int64_t input = 0, output = 0;
      std::optional<std::int64_t> cached;
    };
    std::map<std::pair<WallTime, std::int64_t>, Call> calls;
    scan(true, [&](const Record& call) {
      if (call.request_hash && call.input_tokens > 0)
        calls[{call.started_at, call.id}] = {call.prefix_hashes.value_or(""), *call.request_hash,
                                             *call.input_tokens, call.output_tokens.value_or(0),
                                             call.cached_tokens};
    });
    const auto hashed = std::make_shared<loadgen::RecordedCalls>();
    for (const auto& [key, call] : calls)
      hashed->numbers[key.second] = hashed->prompts.add(
          {call.prefix_hashes, call.request_hash, call.input, call.cached}, call.output);
    return hashed;
  }

  void scan(bool of_calls, const std::function<void(const Record&)>& take) const {
    for (const ResultInfo& info : stored_.results) {
      const Operation operation = info.conditions.operation();
      if (is_a_subrequest(info.conditions) ||
          of_calls == (operation == Operation::task || operation == Operation::pipeline))
        continue;
      stored_.store->for_each_record(stored_.run.id, info.index, [&](const Record& record) {
        if (!record.warmup) take(record);
      });
    }
  }

  void add_task(const Record& task) {
    for (const Stage& stage : parse_stages(task.stages.value_or(""))) {
      if (stage.request) in_a_row_.insert(*stage.request);
    }
    if (task.api == task_api) places_.emplace(task.id, rows_.size());
    rows_.push_back({.started_at = task.started_at,
                     .stages = task.stages.value_or(""),
                     .wait_ms = task.task_ms.value_or(task.duration_ms.value_or(0)),
                     .whole = task.status == Status::ok && task.task_ms && task.untimed != true,
                     .kind = task.target});
  }

  // A trace's root is none of its stages, even where it is the call.
  bool add_as_its_task(const Record& call) {
    const auto place = call.task ? places_.find(*call.task) : places_.end();
    if (place == places_.end() || rows_[place->second].started_at != call.started_at) return false;
    loadgen::TaskRow& row = rows_[place->second];
    std::vector<Stage> stages = parse_stages(row.stages);
    for (Stage& stage : stages) stage.parent = stage.parent.value_or(-1) + 1;
    stages.insert(stages.begin(), stage_of(call, call.target, 0));
    row.stages = stages_text(stages);
    in_a_row_.insert(call.id);
    places_.erase(place);
    return true;
  }

  const StoredRun& stored_;
  std::vector<loadgen::TaskRow> rows_;
  std::unordered_set<std::int64_t> in_a_row_;             // the ids of calls
  std::unordered_map<std::int64_t, std::size_t> places_;  // of tasks, by their ids
};

}  // namespace

std::vector<loadgen::TaskRow> recorded_tasks(const StoredRun& stored) {
  return TaskRowReader(stored).read();
}

}  // namespace tokenpace::inline commands
