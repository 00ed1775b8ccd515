#pragma once
// The duration of tasks that passed through the gateway.
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/record.h"

namespace tokenpace::results {

// A gateway cannot know which call ends a task, so its records hold no `task_ms`. This finds it
// afterwards, for the tasks that get a waterfall, and as the waterfall's total.
class TaskTimes {
 public:
  static std::vector<std::string_view> fields();

  void add(const Record& record);   // in any order
  void fill(Record& record) const;  // from its `id` and `task`, once all have been added

 private:
  struct Task {
    WallTime began = WallTime::max(), ended = WallTime::min();
    std::int64_t last_call = 0;
    bool has_first_call = false, has_stages = false;
  };

  std::unordered_map<std::int64_t, Task> tasks_;
};

}  // namespace tokenpace::results
