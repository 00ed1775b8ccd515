#pragma once
// Puts tasks together from the calls that a gateway saw of them.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "model/run.h"
#include "results/summary/sample.h"
#include "results/summary/waterfall.h"

namespace tokenpace::results {

constexpr std::string_view tasks_target = "(tasks)";

// A gateway cannot know which call ends a task, so it stores no record of one.
class TaskLog {
 public:
  static std::vector<std::string_view> fields();

  void add(const Record& record);  // in any order

  // One record for each task, with its stages, in the order that they began. Left out are one
  // whose first call was not added, one with any call that a task from spans holds, and a lone
  // call, unless it was traced and failed.
  void for_each(const std::function<void(const Record&)>& take) const;
  // Those that LatestTasks chooses, of these and of the tasks from spans, newest first.
  [[nodiscard]] std::vector<Waterfall> latest() const;

 private:
  using Text = const std::string*;  // in `texts_`, or null
  struct Call {
    std::int64_t id = 0;
    WallTime started_at;
    Millis ms, queue_ms, ttft_ms;
    Packed<1> input_tokens, cached_tokens, output_tokens;
    Text target = nullptr, api = nullptr, spans = nullptr, tools = nullptr;
    std::uint64_t trace = 0;  // a hash
    Status status = Status::ok;
    bool untimed = false, over_own_limit = false;

    [[nodiscard]] WallTime ended_at() const { return time_after(started_at, ms); }
  };
  struct Task {
    std::vector<Call> calls;  // by their start
    std::optional<std::string> trace_id;
    Text tenant = nullptr;
  };

  Text keep(const std::optional<std::string>& text);
  void add_traced(const Record& task);
  [[nodiscard]] bool is_whole(std::int64_t id, const Task& task) const;
  static std::vector<Stage> stages_of(const Task& task);
  static Record record_of(std::int64_t id, const Task& task);

  std::set<std::string> texts_;
  std::map<std::int64_t, Task> tasks_;
  // Of the tasks from spans: their traces, the ids of their calls, and each tenant's latest.
  std::set<std::pair<Text, std::uint64_t>> traces_;  // by tenant, which is null without keys
  std::unordered_set<std::int64_t> traced_calls_;
  std::map<Text, std::map<std::int64_t, Record>> latest_traced_;
};

// The result that holds the tasks of a gateway's run, which has these.
ResultInfo result_of_tasks(std::span<const ResultInfo> results);

}  // namespace tokenpace::results
