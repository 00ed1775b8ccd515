#include "commands/explain/what_if.h"

#include <gtest/gtest.h>

#include <vector>

namespace tokenpace::explain {
namespace {

double saved_with(const std::vector<Stage>& stages, double wait_ms, std::size_t place,
                  StageChange change) {
  std::vector<StageChange> changes(stages.size());
  changes.at(place) = change;
  return saved_by(stages, wait_ms, changes);
}

TEST(WhatIf, ASavingEndsWhereTheStageBesideItBecomesTheSlower) {
  const std::vector<Stage> stages{{.name = "search", .start_ms = 0, .ms = 300},
                                  {.name = "profile", .start_ms = 0, .ms = 200},
                                  {.name = "llm", .start_ms = 305, .ms = 100}};
  EXPECT_DOUBLE_EQ(saved_with(stages, 405, 0, {}), 0);
  EXPECT_DOUBLE_EQ(saved_with(stages, 405, 0, {60}), 60);
  EXPECT_DOUBLE_EQ(saved_with(stages, 405, 0, {250}), 100);
  EXPECT_DOUBLE_EQ(saved_with(stages, 405, 1, {150}), 0);
  EXPECT_DOUBLE_EQ(saved_with(stages, 405, 2, {500}), 100);
}

TEST(WhatIf, StagesThatStartTogetherSaveTheShorter) {
  const std::vector<Stage> stages{{.name = "search", .start_ms = 0, .ms = 300},
                                  {.name = "profile", .start_ms = 300, .ms = 200},
                                  {.name = "llm", .start_ms = 500, .ms = 100}};
  EXPECT_DOUBLE_EQ(saved_with(stages, 600, 1, {.joins_previous = true}), 200);
}

TEST(WhatIf, ASavingInsideAStageShortensItUpToItsNeighbour) {
  const std::vector<Stage> stages{{.name = "retrieve", .start_ms = 0, .ms = 400},
                                  {.name = "embed", .start_ms = 10, .ms = 300, .parent = 0},
                                  {.name = "search", .start_ms = 310, .ms = 80, .parent = 0},
                                  {.name = "guard", .start_ms = 0, .ms = 250}};
  EXPECT_DOUBLE_EQ(saved_with(stages, 400, 1, {100}), 100);
  EXPECT_DOUBLE_EQ(saved_with(stages, 400, 1, {300}), 150);
}

TEST(WhatIf, OnlyWhatWasWaitedForCounts) {
  const std::vector<Stage> stages{{.name = "llm", .start_ms = 0, .ms = 900, .handoff_ms = 200},
                                  {.name = "tts", .start_ms = 200, .ms = 400, .handoff_ms = 100},
                                  {.name = "tts", .start_ms = 250, .ms = 400, .background = true}};
  EXPECT_DOUBLE_EQ(saved_with(stages, 300, 0, {500}), 200);
  EXPECT_DOUBLE_EQ(saved_with(stages, 300, 2, {100}), 0);
}

}  // namespace
}  // namespace tokenpace::explain
