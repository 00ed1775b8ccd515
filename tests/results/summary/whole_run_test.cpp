#include "results/summary/whole_run.h"

#include "results/render/headline.h"
#include "results/summary/budget_split.h"
#include "results/summary/task_log.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::results {
namespace {

Conditions traced_as(std::string_view api, const std::string& budget) {
  return {.target = std::string(api),
          .api = std::string(api),
          .budget = budget,
          .imported = "the application",
          .route = ""};
}

TEST(BudgetSplit, GivesEachClauseToTasksOrToCalls) {
  const auto part = [](std::string_view api, const std::string& budget, bool beside_turns = false) {
    return own_budget(traced_as(api, budget), beside_turns).value_or("nothing");
  };
  EXPECT_EQ(part(task_api, "chat,task=3s"), "task=3s");
  EXPECT_EQ(part("openai-chat", "chat,task=3s"), "chat");
  EXPECT_EQ(part(task_api, "voice-turn"), "nothing");
  EXPECT_EQ(part(pipeline_api, "chat,task=3s"), "ttfo.p95<=1000ms,task=3s");
  EXPECT_EQ(part("openai-chat", "chat", true), "total.p95<=5000ms");
  EXPECT_EQ(part("openai-chat", "voice-turn", true), "nothing");
  EXPECT_EQ(own_budget({.budget = "chat,task=3s"}), "chat,task=3s");
}

using TracedResults = std::vector<std::pair<Conditions, std::int64_t>>;

// Each result has so many records, of which the turns and tasks take 500 ms.
RunSummary traced_run(const TracedResults& results) {
  std::vector<ResultInfo> infos;
  infos.reserve(results.size());
  for (const auto& [conditions, count] : results)
    infos.push_back({.index = std::ssize(infos), .conditions = conditions});
  RunSummary summary;
  add_results(summary, infos, [&](std::size_t place, const ResultInfo& info) {
    return summarise(info, observe(results[place].second, [&](std::int64_t id) {
                       Record record = good_record(id, 500);
                       record.api = info.conditions.api;
                       if (holds_tasks(info.conditions)) {
                         record.task_ms = 500;
                       } else {
                         record.ttfo_ms.reset();
                         record.untimed = true;
                       }
                       return record;
                     }));
  });
  return summary;
}

TEST(WholeRun, VoiceTurnsDecideABudgetOnTheFirstOutput) {
  const std::pair calls(traced_as("openai-chat", "voice-turn"), 300);
  EXPECT_EQ(traced_run({calls}).verdict(), Verdict::undecided);
  const RunSummary summary = traced_run({calls, {traced_as(pipeline_api, "voice-turn"), 200}});
  EXPECT_EQ(summary.verdict(), Verdict::pass);
  EXPECT_EQ(summary.results.front().info.conditions.api, pipeline_api);
}

TEST(WholeRun, ACallWhoseFirstTokenIsLateMissesALimitOnItsFirstOutput) {
  EXPECT_EQ(traced_run({{traced_as("openai-chat", "ttfo=400ms"), 300}}).verdict(), Verdict::fail);
}

TEST(WholeRun, KindsThatAreEachTooFewPassOnlyIfTheyAreEnoughTogether) {
  const std::pair kind(traced_as(task_api, "task=1s"), 20);
  EXPECT_EQ(traced_run(TracedResults(2, kind)).verdict(), Verdict::undecided);
  EXPECT_EQ(traced_run(TracedResults(15, kind)).verdict(), Verdict::pass);
}

TEST(WholeRun, UnevenSamplingWithholdsTheVerdictEvenOfARareKind) {
  Conditions sampled = traced_as(task_api, "task=1s");
  sampled.sampled = true;
  const RunSummary summary = traced_run({{traced_as(task_api, "task=1s"), 300}, {sampled, 5}});
  EXPECT_EQ(summary.verdict(), Verdict::undecided);
  EXPECT_TRUE(contains(headline_of(summary).sentences.front(), "A sampler kept some traces"));
}

TEST(WholeRun, AResultWhoseRecordsWereAllWithdrawnIsLeftOut) {
  const Conditions kind = traced_as(task_api, "task=1s");
  const RunSummary summary = traced_run({{kind, 0}, {kind, 300}});
  EXPECT_EQ(summary.results.size(), 1);
  EXPECT_EQ(summary.verdict(), Verdict::pass);
}

TEST(WholeRun, AGatewaysTaskIsJudgedOnceWhereItsSpansCameToo) {
  TaskLog log;
  for (std::int64_t id = 0; id < 5; ++id) {
    Record record = good_record(id);
    record.task = id / 2 * 2;
    record.trace_id = id < 2 ? "a" : "b";
    if (id == 4) record.api = task_api;
    log.add(record);
  }
  std::vector<std::string> traces;
  log.for_each([&](const Record& task) { traces.push_back(*task.trace_id); });
  EXPECT_EQ(traces, std::vector<std::string>{"a"});
}

}  // namespace
}  // namespace tokenpace::results
