#pragma once
// Where the time of a task went, from the requests that a gateway saw of it.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/api.h"
#include "model/stage.h"

namespace tokenpace::results {

struct Waterfall {
  static constexpr std::size_t most_stages = 200;

  std::int64_t task = 0;
  std::optional<std::string> trace_id;
  WallTime started_at;
  std::int64_t calls = 0;
  // The three parts add up to the total: a moment counts for the first kind of stage that covers
  // it, of model, span and tool.
  double total_ms = 0, model_ms = 0, span_ms = 0, tool_ms = 0;
  std::vector<Stage> stages;  // by their start

  static void fields(auto& self, auto&& visit) {
    visit("task", self.task);
    visit("trace_id", self.trace_id);
    visit("started_at", self.started_at);
    visit("calls", self.calls);
    visit("total_ms", self.total_ms);
    visit("model_ms", self.model_ms);
    visit("span_ms", self.span_ms);
    visit("tool_ms", self.tool_ms);
  }
};

void sort_stages(std::vector<Stage>& stages);  // by their start

inline bool is_a_task(const Record& record) {
  return record.api == task_api || record.api == pipeline_api;
}

// Of a task's record. It gains a stage for each gap.
Waterfall waterfall_of(const Record& task);
// Of one from spans. A waterfall has one level, so a span that only groups others is left out.
Waterfall waterfall_of_traced(Record task);

// Chooses the tasks to show: the latest that have more to them than one call. Tenants alternate,
// so that a busy one does not fill the list.
class LatestTasks {
 public:
  static constexpr std::size_t most_shown = 20;

  static std::vector<std::string_view> fields();

  void add(const Record& record);  // in any order
  void add(const std::optional<std::string>& tenant, std::int64_t task);
  [[nodiscard]] std::set<std::int64_t> chosen() const;

 private:
  std::map<std::optional<std::string>, std::set<std::int64_t, std::greater<>>> by_tenant_;
};

}  // namespace tokenpace::results
