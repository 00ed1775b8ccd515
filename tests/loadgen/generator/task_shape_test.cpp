#include "loadgen/generator/task_shape.h"

#include <gtest/gtest.h>

#include <map>

#include "base/random.h"

namespace tokenpace::loadgen {
namespace {

Stage model_at(std::string name, double start_ms, double ms,
               std::optional<std::int64_t> parent = {}) {
  return {.name = std::move(name), .start_ms = start_ms, .ms = ms, .parent = parent};
}

Stage tool_at(double start_ms, double ms, std::optional<std::int64_t> parent = {}) {
  return {
      .kind = Stage::Kind::tool, .name = "tool", .start_ms = start_ms, .ms = ms, .parent = parent};
}

// Each call takes `factor` times as long as it did, unless `own` gives its time.
TaskShape::Timeline played(const TaskShape& shape, double factor,
                           const std::map<std::string, double>& own = {}) {
  TaskShape::Timeline timeline(shape, 0);
  for (std::size_t i = 0; i < shape.calls(); ++i) {
    const Stage& call = shape.call(i);
    EXPECT_TRUE(timeline.start_of(i)) << call.name;
    timeline.end_call(i, {own.contains(call.name) ? own.at(call.name) : factor * call.ms,
                          factor * call.ttft_ms.value_or(0)});
  }
  return timeline;
}

TEST(TaskShape, ASlowerModelMovesOnlyItsOwnPart) {
  const TaskShape shape(
      {tool_at(10, 90), model_at("plan", 100, 200), tool_at(320, 80), model_at("answer", 400, 300)},
      750);
  EXPECT_EQ(played(shape, 1).wait_ms(), 750);
  EXPECT_EQ(played(shape, 2).wait_ms(), 1250);
  EXPECT_EQ(played(shape, 0.5).wait_ms(), 500);
  EXPECT_EQ(played(shape, 2).start_of(1), 600);
}

TEST(TaskShape, ACallIsNotDueUntilAllThatItWaitedForHaveEnded) {
  const TaskShape shape({model_at("a", 0, 100), model_at("b", 0, 250), model_at("c", 260, 40)},
                        300);
  TaskShape::Timeline timeline(shape, 0);
  EXPECT_EQ(timeline.start_of(1), 0);
  timeline.end_call(1, {50});
  EXPECT_EQ(timeline.start_of(2), std::nullopt);
  timeline.end_call(0, {400});
  EXPECT_EQ(timeline.start_of(2), 410);
}

TEST(TaskShape, AToolBesideACallHidesWhatTheCallGains) {
  const TaskShape shape({tool_at(0, 500), model_at("a", 0, 400), model_at("b", 500, 100)}, 600);
  EXPECT_EQ(played(shape, 1, {{"a", 10}}).wait_ms(), 600);
  EXPECT_EQ(played(shape, 1, {{"a", 700}}).wait_ms(), 800);
}

TEST(TaskShape, OneBranchDoesNotWaitForAnother) {
  const TaskShape shape({tool_at(0, 400), model_at("a", 0, 100, 0), model_at("a2", 300, 100, 0),
                         tool_at(0, 250), model_at("b", 0, 250, 3)},
                        400);
  const auto timeline = played(shape, 1, {{"b", 900}});
  EXPECT_EQ(timeline.start_of(1), 300);
  EXPECT_EQ(timeline.wait_ms(), 900);
}

TEST(TaskShape, AStreamThatOutlivesItsSpanIsStillWaitedFor) {
  const TaskShape shape({tool_at(0, 10), model_at("a", 5, 295, 0), model_at("b", 300, 100)}, 400);
  EXPECT_EQ(played(shape, 2).wait_ms(), 795);
}

TEST(TaskShape, AToolInsideACallIsKeptAndItsHttpRequestIsNot) {
  Stage request = tool_at(1, 198, 0);
  request.kind = Stage::Kind::span;
  const TaskShape shape({model_at("a", 0, 700), request, tool_at(200, 500, 0)}, 700);
  const auto timeline = played(shape, 1, {{"a", 400}});
  EXPECT_EQ(timeline.wait_ms(), 900);
  const std::vector<Stage> stages = timeline.stages(std::array{model_at("", 0, 400)});
  EXPECT_EQ(stages, (std::vector{model_at("a", 0, 400), tool_at(400, 500)}));
}

TEST(TaskShape, SpeechFollowsTheFirstSentenceAndNotTheWholeAnswer) {
  Stage llm = model_at("llm", 100, 1000);
  llm.ttft_ms = 200;
  llm.handoff_ms = 400;
  Stage speech = model_at("tts", 500, 900);
  speech.api = "openai-speech";
  speech.handoff_ms = 150;
  const TaskShape shape({tool_at(-2000, 2100), llm, speech}, 650);
  EXPECT_EQ(shape.calls(), 1);
  EXPECT_EQ(played(shape, 1).wait_ms(), 650);
  EXPECT_EQ(played(shape, 2).wait_ms(), 1050);
}

TEST(TaskShape, AnyTaskKeepsItsTimeWhereItsCallsKeepTheirs) {
  Random random(7);
  const auto up_to = [&](std::uint64_t most) {
    return static_cast<double>(random.next() % most) * 10;
  };
  for (int task = 0; task < 300; ++task) {
    std::vector<Stage> stages;
    double wait_ms = 0;
    for (std::uint64_t i = 0; i < 12; ++i) {
      std::optional<std::int64_t> parent = static_cast<std::int64_t>(random.next() % (i + 1));
      if (parent == std::ssize(stages) || stages[*parent].kind == Stage::Kind::model)
        parent.reset();
      const double start_ms = (parent ? stages[*parent].start_ms : 0) + up_to(50);
      stages.push_back(random.next() % 2 == 0 ? tool_at(start_ms, up_to(50), parent)
                                              : model_at("m", start_ms, up_to(50), parent));
      wait_ms = std::max(wait_ms, start_ms + stages.back().ms);
    }
    const TaskShape shape(stages, wait_ms);
    const auto timeline = played(shape, 1);
    ASSERT_EQ(timeline.wait_ms(), wait_ms) << task;
    for (std::size_t i = 0; i < shape.calls(); ++i)
      ASSERT_EQ(timeline.start_of(i), shape.call(i).start_ms) << task;
    ASSERT_GE(played(shape, 2).wait_ms(), wait_ms) << task;
  }
}

}  // namespace
}  // namespace tokenpace::loadgen
