#include "results/summary/waterfall.h"

#include <gtest/gtest.h>

#include "results/summary/task_times.h"

namespace tokenpace::results {
namespace {

Record call(std::int64_t id, std::int64_t task, std::chrono::milliseconds start, double ms,
            std::optional<std::string> spans = {}) {
  return {.id = id,
          .started_at = WallTime(start),
          .duration_ms = ms,
          .task = task,
          .spans = std::move(spans)};
}

TEST(Waterfall, CountsEachMomentOnceWhereCallsAndSpansOverlap) {
  TaskLog log;
  log.add(call(2, 0, 1500ms, 200, "search;dur=150"));
  log.add(call(0, 0, 1000ms, 300, "embed;dur=40"));
  log.add(call(1, 0, 1100ms, 100));
  const Waterfall task = log.latest().at(0);
  EXPECT_EQ(task.started_at, WallTime(960ms));
  EXPECT_EQ(std::tuple(task.total_ms, task.model_ms, task.span_ms, task.tool_ms),
            std::tuple(740, 500, 190, 50));
  EXPECT_EQ(task.stages.at(3).kind, Stage::Kind::tool);
  EXPECT_EQ(task.stages.at(3).start_ms, 340);
}

TEST(TaskTimes, TheLastCallOfATaskWithAWaterfallGetsItsTotal) {
  std::vector<Record> calls{call(2, 0, 1500ms, 200, "search;dur=150"),
                            call(0, 0, 1000ms, 300, "embed;dur=40"),
                            call(1, 0, 1100ms, 100),
                            call(7, 7, 0ms, 1),
                            call(8, 3, 0ms, 1),
                            call(9, 3, 5ms, 1)};
  TaskTimes times;
  for (const Record& record : calls) times.add(record);
  for (Record& record : calls) {
    times.fill(record);
    EXPECT_EQ(record.task_ms, record.id == 2 ? std::optional(740.0) : std::nullopt);
  }
}

TEST(Waterfall, LeavesOutALoneCallAndATaskWhoseStartIsGone) {
  TaskLog log;
  log.add(call(7, 7, 0ms, 1));
  log.add(call(8, 3, 0ms, 1));
  log.add(call(9, 3, 5ms, 1));
  EXPECT_TRUE(log.latest().empty());
}

TEST(Waterfall, ABusyTenantLeavesRoomForAnothersTasks) {
  TaskLog log;
  for (std::int64_t id = 0; id < 100; ++id) {
    Record record = call(id, id, 0ms, 1, "search;dur=1");
    record.tenant = id < 3 ? "quiet" : "busy";
    log.add(record);
  }
  std::vector<std::int64_t> shown;
  for (const Waterfall& each : log.latest()) shown.push_back(each.task);
  EXPECT_EQ(shown, (std::vector<std::int64_t>{99, 98, 97, 96, 95, 94, 93, 92, 91, 90,
                                              89, 88, 87, 86, 85, 84, 83, 2,  1,  0}));
}

}  // namespace
}  // namespace tokenpace::results
