#include "results/summary/waterfall.h"

#include <gtest/gtest.h>

#include "results/summary/task_log.h"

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

std::vector<Record> tasks_from(const std::vector<Record>& calls) {
  TaskLog log;
  for (const Record& record : calls) log.add(record);
  std::vector<Record> tasks;
  log.for_each([&](const Record& task) { tasks.push_back(task); });
  return tasks;
}

TEST(TaskLog, ATaskIsOneRecordWithItsWholeTime) {
  const std::vector<Record> tasks = tasks_from(
      {call(2, 0, 1500ms, 200, "search;dur=150"), call(0, 0, 1000ms, 300, "embed;dur=40"),
       call(1, 0, 1100ms, 100), call(7, 7, 0ms, 1), call(8, 3, 0ms, 1), call(9, 3, 5ms, 1)});
  ASSERT_EQ(tasks.size(), 1);
  EXPECT_EQ(tasks[0].task_ms, 740);
  EXPECT_EQ(tasks[0].api, task_api);
}

TEST(TaskLog, ATaskLastsUntilItsSpeechIsHeard) {
  std::vector<Record> calls{call(0, 0, 0ms, 100), call(1, 0, 100ms, 50)};
  calls[1].api = "openai-speech";
  calls[1].ttfo_ms = calls[1].total_ms = 900;
  EXPECT_EQ(tasks_from(calls).at(0).task_ms, 1'000);
}

TEST(TaskLog, TheTimeAfterAReplyThatCalledToolsHasTheirNames) {
  std::vector<Record> calls{call(0, 0, 0ms, 100), call(1, 0, 400ms, 100), call(2, 0, 600ms, 50)};
  calls[0].tools = "search,weather";
  const Waterfall task = waterfall_of(tasks_from(calls).at(0));
  EXPECT_EQ(std::tuple(task.stages.at(1).name, task.stages.at(1).ms),
            std::tuple("search + weather", 300));
  EXPECT_EQ(std::tuple(task.stages.at(3).name, task.stages.at(3).ms),
            std::tuple("between calls", 100));
  EXPECT_EQ(task.tool_ms, 400);
}

TEST(TaskLog, AFailedCallFailsItsTaskOnceAndIsNamed) {
  std::vector<Record> calls{call(0, 0, 0ms, 100), call(1, 0, 200ms, 10), call(2, 0, 300ms, 10),
                            call(3, 3, 400ms, 10)};
  for (Record& record : std::span(calls).subspan(1)) {
    record.status = Status::timeout;
    record.target = "voice";
    record.api = "openai-speech";
    record.trace_id = "abc";
  }
  const std::vector<Record> tasks = tasks_from(calls);
  ASSERT_EQ(tasks.size(), 2);
  EXPECT_EQ(tasks[0].status, Status::timeout);
  EXPECT_EQ(tasks[0].failed_stage, "voice (openai-speech)");
  EXPECT_EQ(tasks[0].task_ms, std::nullopt);
}

TEST(TaskLog, ATaskWithAnUntimedCallOrToolsStillRunningIsUntimed) {
  std::vector<Record> calls{call(0, 0, 0ms, 10),  call(1, 0, 500ms, 10), call(2, 2, 20ms, 10),
                            call(3, 2, 40ms, 10), call(4, 4, 300ms, 10), call(5, 4, 400ms, 10)};
  calls[0].tools = calls[5].tools = "search";
  calls[3].untimed = true;
  const std::vector<Record> tasks = tasks_from(calls);
  EXPECT_EQ(std::tuple(tasks.at(0).untimed, tasks.at(1).untimed, tasks.at(2).untimed),
            std::tuple(std::optional<bool>(), true, true));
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
