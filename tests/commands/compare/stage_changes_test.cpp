#include "commands/compare/stage_changes.h"

#include "commands/compare/comparison.h"
#include "model/stage.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::compare {
namespace {

// A pipeline's turns: a search beside a profile, and then speech.
ComparedSide turns_with(double search_ms, double speech_ms, double stall_ms = 0,
                        std::int64_t count = 200) {
  return {.run = "r",
          .info = {.conditions = {.api = std::string(pipeline_api), .interleaved = true},
                   .ending = StopReason::limit},
          .observations = observe(count, [=](std::int64_t id) {
            const double found_ms = std::max(search_ms, 100.0);
            const double spoken_ms = speech_ms + static_cast<double>(id * 7 % 10);
            Record record = good_record(id, found_ms + spoken_ms);
            record.api = pipeline_api;
            record.stall_ms = stall_ms;
            record.stages = stages_text(
                std::vector<Stage>{{.name = "search", .ms = search_ms},
                                   {.name = "profile", .ms = 100},
                                   {.name = "tts", .start_ms = found_ms, .ms = spoken_ms}});
            return record;
          })};
}

TEST(StageChanges, NameThePipelinesStageThatGotSlower) {
  const PairComparison pair = compare_pair(turns_with(150, 200), turns_with(150, 400), {}, 1);
  ASSERT_EQ(pair.verdict, Shift::slower);
  ASSERT_NE(slower_stage(pair.stages, &StageChange::mean), nullptr);
  EXPECT_EQ(slower_stage(pair.stages, &StageChange::mean)->name, "tts");
  EXPECT_NEAR(pair.stages.front().mean.rise_ms(), 200, 0.01);
}

TEST(StageChanges, AStageIsNoSlowerForComingOntoThePathOfAFasterTurn) {
  const auto shares = [](double search_ms) {
    return *turns_with(search_ms, 200).observations.stages().shares();
  };
  const std::vector<StageChange> stages = stage_changes(shares(150), shares(20), 0.05);
  EXPECT_EQ(stages.front().name, "profile");
  EXPECT_EQ(slower_stage(stages, &StageChange::mean), nullptr);
}

TEST(StageChanges, ATailOfTwoTurnsBlamesNothing) {
  const PairComparison pair =
      compare_pair(turns_with(150, 200, 0, 40), turns_with(150, 400, 0, 40), {}, 1);
  EXPECT_NE(slower_stage(pair.stages, &StageChange::mean), nullptr);
  EXPECT_EQ(slower_stage(pair.stages, &StageChange::tail), nullptr);
}

TEST(StageChanges, SpeechThatBeginsToStallIsARegression) {
  for (const std::vector<Figure>& gates :
       {std::vector<Figure>{}, parse_figures("stall"), parse_figures("stall.p50")}) {
    const auto verdict = [&](double before_ms, double after_ms) {
      return compare_results({turns_with(150, 200, before_ms)}, {turns_with(150, 200, after_ms)},
                             {.gates = gates})
          .deciding()
          .verdict;
    };
    EXPECT_EQ(verdict(0, 300), Shift::slower);
    EXPECT_EQ(verdict(0, 0), Shift::same);
    EXPECT_NE(verdict(300, 0), Shift::slower);
  }
}

}  // namespace
}  // namespace tokenpace::compare
