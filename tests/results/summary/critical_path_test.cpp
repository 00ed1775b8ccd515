#include "results/summary/critical_path.h"

#include <gtest/gtest.h>

#include <map>

namespace tokenpace::results {
namespace {

using StageTimes = std::map<std::string, double>;

StageTimes on_the_path(const std::vector<Stage>& stages, double wait_ms) {
  StageTimes times;
  double until = 0;
  for (const PathSegment& segment : critical_path(stages, wait_ms)) {
    EXPECT_EQ(segment.start_ms, until);
    until += segment.ms;
    times[segment.stage ? stages[*segment.stage].name : std::string(untimed_stage)] += segment.ms;
  }
  EXPECT_EQ(until, wait_ms);
  return times;
}

TEST(CriticalPath, OfStagesSideBySideOnlyTheSlowestCounts) {
  const std::vector<Stage> stages{{.name = "stt", .ms = 100},
                                  {.name = "search", .start_ms = 100, .ms = 80},
                                  {.name = "profile", .start_ms = 100, .ms = 30},
                                  {.name = "llm", .start_ms = 185, .ms = 200}};
  EXPECT_EQ(on_the_path(stages, 385),
            (StageTimes{{"stt", 100}, {"search", 80}, {"llm", 200}, {"(untimed)", 5}}));
}

TEST(CriticalPath, AStageThatStreamsCountsUntilItHandsOff) {
  const std::vector<Stage> stages{{.name = "llm", .ms = 900, .handoff_ms = 300},
                                  {.name = "tts", .start_ms = 300, .ms = 50, .handoff_ms = 150},
                                  {.name = "later", .start_ms = 400, .ms = 40, .background = true}};
  EXPECT_EQ(on_the_path(stages, 450), (StageTimes{{"llm", 300}, {"tts", 150}}));
}

TEST(CriticalPath, AStageKeepsTheTimeThatItsPartsLeave) {
  const std::vector<Stage> stages{{.name = "agent", .ms = 100},
                                  {.name = "llm", .start_ms = 10, .ms = 30, .parent = 0},
                                  {.name = "tool", .start_ms = 50, .ms = 70, .parent = 0}};
  EXPECT_EQ(on_the_path(stages, 100), (StageTimes{{"agent", 20}, {"llm", 30}, {"tool", 50}}));
}

TEST(CriticalPath, AStageThatRanOnIsNotWhatTheNextWaitedFor) {
  const std::vector<Stage> stages{{.name = "logging", .ms = 150},
                                  {.name = "search", .ms = 100},
                                  {.name = "llm", .start_ms = 100, .ms = 100}};
  EXPECT_EQ(on_the_path(stages, 200), (StageTimes{{"search", 100}, {"llm", 100}}));
}

TEST(CriticalPath, StagesSurviveBeingStored) {
  const std::vector<Stage> stages{
      {.kind = Stage::Kind::tool, .name = "a \"b\"", .ms = 1.5, .status = Status::timeout},
      {.name = "c", .start_ms = 2, .handoff_ms = 3, .background = true, .parent = 0}};
  EXPECT_EQ(parse_stages(stages_text(stages)), stages);
  EXPECT_EQ(parse_stages(R"([{"parent":0}])").at(0).parent, std::nullopt);
  EXPECT_TRUE(parse_stages("[{").empty());
}

}  // namespace
}  // namespace tokenpace::results
