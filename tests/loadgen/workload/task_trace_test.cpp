#include "loadgen/workload/task_trace.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace tokenpace::loadgen {
namespace {

Stage recorded_call(double start_ms, std::optional<std::int64_t> input,
                    std::optional<std::int64_t> output, Status status = Status::ok) {
  return {.name = "chat",
          .start_ms = start_ms,
          .ms = 100,
          .status = status,
          .input_tokens = input,
          .output_tokens = output};
}

TaskRow row_at(int second, const std::vector<Stage>& stages) {
  return {.started_at = WallTime(std::chrono::seconds(second)),
          .stages = stages_text(stages),
          .wait_ms = 500};
}

TaskTrace trace_of_rows(std::vector<TaskRow> rows, const TraceWindow& window = {},
                        TaskTrace::Chosen chosen = {}) {
  return {std::move(rows), window, INT64_MAX, chosen, "t"};
}

TEST(TaskTrace, AnUnknownLengthIsNearTheLongestAndPutsItsTaskInDoubt) {
  std::vector<TaskRow> rows{row_at(0, {recorded_call(0, {}, {})})};
  for (int i = 1; i <= 100; ++i) rows.push_back(row_at(i, {recorded_call(0, 10 * i, i)}));
  const TaskTrace trace = trace_of_rows(rows);
  const TaskTrace::Replayed first = trace.stages_of(trace.rows()[0]);
  EXPECT_TRUE(first.guessed);
  EXPECT_EQ(first.stages[0].input_tokens, 960);
  EXPECT_EQ(first.stages[0].output_tokens, 96);
  EXPECT_FALSE(trace.stages_of(trace.rows()[1]).guessed);
}

TEST(TaskTrace, ManyUnknownLengthsAreRefusedUnlessTheUserGivesThem) {
  const std::vector rows{row_at(0, {recorded_call(0, 9, {})}), row_at(1, {recorded_call(0, 9, 9)})};
  EXPECT_THROW(trace_of_rows(rows), Error);
  EXPECT_THROW(trace_of_rows(rows, {}, {.input = true}), Error);
  const TaskTrace trace = trace_of_rows(rows, {}, {.output = true});
  EXPECT_FALSE(trace.stages_of(trace.rows()[0]).guessed);
}

TEST(TaskTrace, ARefusalIsAPauseOnlyWhereItWasTriedAgain) {
  const Stage refused = recorded_call(0, {}, {}, Status::rate_limited);
  EXPECT_EQ(trace_of_rows({row_at(0, {refused, recorded_call(300, 9, 9)})}).totals().count, 1);
  EXPECT_EQ(
      trace_of_rows({row_at(0, {refused}), row_at(1, {recorded_call(0, 9, 9)})}).totals().count, 2);
}

TEST(TaskTrace, AWindowTakesWholeTasks) {
  std::vector<TaskRow> rows;
  for (int i = 9; i >= 0; --i)
    rows.push_back(row_at(i, {recorded_call(0, 9, 9), recorded_call(200, 9, 9)}));
  const TaskTrace trace = trace_of_rows(rows, {.from = 2s, .most_rows = 7});
  EXPECT_EQ(trace.totals().count, 6);
  EXPECT_EQ(trace.totals().first, 2s);
  EXPECT_EQ(trace.totals().last, 4s);
}

TEST(TaskTrace, ACallSharesNoMoreThanItFoundCached) {
  std::vector stages{recorded_call(0, 320, 9), recorded_call(200, 640, 9),
                     recorded_call(400, 640, 9)};
  stages[0].cached_tokens = 64;
  stages[1].cached_tokens = 320;
  const TaskTrace trace = trace_of_rows({row_at(0, stages)});
  const std::array<const Stage*, 3> calls{stages.data(), &stages[1], &stages[2]};
  const auto shared = [](const TraceRow& a, const TraceRow& b) {
    return (std::ranges::mismatch(a.blocks, b.blocks).in1 - a.blocks.begin()) *
           TaskTrace::block_tokens;
  };
  const std::vector<TraceRow> one = trace.lengths_of(TaskRow{}, calls, 1);
  EXPECT_EQ(shared(one[0], one[1]), 320);
  EXPECT_EQ(shared(one[1], one[2]), 0);
  EXPECT_EQ(shared(one[1], trace.lengths_of(TaskRow{}, calls, 2)[1]), 64);
}

}  // namespace
}  // namespace tokenpace::loadgen
