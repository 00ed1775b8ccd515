#include "results/summary/stage_shares.h"

#include <gtest/gtest.h>

#include "results/render/json_report.h"
#include "results/render/terminal.h"
#include "results/render/wording.h"
#include "results/summary/summary.h"

namespace tokenpace::results {
namespace {

// The model takes 300 ms, and the search beside the profile takes `search_ms`.
Record staged_turn(std::int64_t id, double search_ms) {
  const double beside_ms = std::max(search_ms, 50.0);
  const std::vector<Stage> stages{
      {.name = "search", .ms = search_ms},
      {.name = "profile", .ms = 50},
      {.name = "llm", .start_ms = beside_ms + 2, .ms = 900, .handoff_ms = 300}};
  Record record;
  record.position = record.id = id;
  record.started_at = WallTime(id * 1s);
  record.api = pipeline_api;
  record.ttft_ms = record.ttfo_ms = beside_ms + 302;
  record.duration_ms = record.task_ms = record.total_ms = beside_ms + 902;
  record.stages = stages_text(stages);
  return record;
}

ResultSummary summary_of_turns(const std::vector<Record>& records, const Conditions& conditions) {
  Observations observations;
  for (const Record& record : records) observations.add(record);
  observations.close();
  return summarise({.conditions = conditions, .ending = StopReason::limit}, observations);
}

TEST(StageShares, TheMeanAndTheTailEachAddUpToTheirWait) {
  StageLog log;
  for (std::int64_t id = 0; id < 100; ++id) log.add(staged_turn(id, id % 20 == 7 ? 1'000 : 20));
  const StageShares shares = log.shares().value();
  std::map<std::string, std::pair<double, double>> times;
  for (const StageShare& share : shares.stages) times[share.name] = {share.mean_ms, share.tail_ms};
  EXPECT_EQ(times, (decltype(times){{"search", {50, 1'000}},
                                    {"profile", {47.5, 0}},
                                    {"llm", {300, 300}},
                                    {"(untimed)", {2, 2}}}));
  EXPECT_EQ(std::pair(shares.mean_ms, shares.tail_ms), std::pair(399.5, 1'302.0));
  EXPECT_EQ(std::pair(shares.typical.wait_ms, shares.slowest.id),
            std::pair(352.0, std::int64_t{7}));
  EXPECT_EQ(shares.stages.back().name, untimed_stage);
}

TEST(StageShares, ATurnThatSpeaksIsToldInItsOwnWordsAndAFailedStageIsNamed) {
  std::vector<Record> records;
  records.reserve(100);
  for (std::int64_t id = 0; id < 100; ++id) records.push_back(staged_turn(id, 700));
  records[3].status = Status::timeout;
  records[3].failed_stage = "search";
  Conditions conditions{.target = "call", .api = "pipeline", .budget = "voice-turn"};
  conditions.speaks = true;
  const ResultSummary summary = summary_of_turns(records, conditions);
  EXPECT_EQ(verdict_sentence(summary),
            "call misses the budget voice-turn: 0 of 100 turns had their first sound within 800 "
            "ms, where 95% must.");
  const std::string text = render_findings(summary, {});
  EXPECT_TRUE(contains(text, "1 failed at search (timeout)")) << text;
  EXPECT_TRUE(contains(text, "First sound, by stage")) << text;
  EXPECT_FALSE(contains(lower(text), "token")) << text;
  EXPECT_TRUE(
      contains(render_json({.results = {summary}}),
               R"json("stages_ms":{"profile":0,"search":700,"llm":300,"(untimed)":2})json"));
}

TEST(UntimedParts, KeepAPassAwayAndHideNoFailure) {
  const auto judged = [](const std::string& budget, int untimed_every) {
    std::vector<Record> records;
    for (std::int64_t id = 0; id < 400; ++id) {
      Record& record = records.emplace_back(staged_turn(id, 50));
      record.api = task_api;
      record.untimed = id % untimed_every == 0;
    }
    return summary_of_turns(
        records, {.api = "task", .concurrency = std::nullopt, .budget = budget, .route = ""});
  };
  const ResultSummary open = judged("task=2s", 2);
  EXPECT_EQ(open.judgement.value().verdict, Verdict::undecided);
  EXPECT_FALSE(open.client_overloaded);
  EXPECT_EQ(verdict_sentence(open),
            "200 of 400 tasks had a part that was not timed, so the true wait may be over the 2 s "
            "limit on the whole task.");
  EXPECT_EQ(judged("task=900ms", 1).judgement.value().verdict, Verdict::fail);
  EXPECT_EQ(judged("task=2s", 400).judgement.value().verdict, Verdict::pass);
}

}  // namespace
}  // namespace tokenpace::results
