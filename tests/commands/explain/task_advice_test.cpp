#include "commands/explain/task_advice.h"

#include <functional>

#include "base/lists.h"
#include "commands/explain/blame_wording.h"
#include "commands/explain/render.h"
#include "results/summary/observations.h"
#include "support/expect.h"

namespace tokenpace::explain {
namespace {

using testing::IsEmpty, testing::Not;

// Made-up tasks from traces, whose stages have exact times.
class ExplainTasks : public testing::Test {
 protected:
  using Stages = std::vector<Stage>;
  using Parent = std::optional<std::int64_t>;

  static Stage span(const char* name, double start_ms, double ms, Parent parent = {}) {
    return {
        .kind = Stage::Kind::span, .name = name, .start_ms = start_ms, .ms = ms, .parent = parent};
  }
  static Stage tool(const char* name, double start_ms, double ms, Parent parent = {}) {
    Stage stage = span(name, start_ms, ms, parent);
    stage.kind = Stage::Kind::tool;
    return stage;
  }
  static Stage chat(double start_ms, double ms, Parent parent = {}) {
    Stage stage = span("chat", start_ms, ms, parent);
    stage.kind = Stage::Kind::model;
    return stage;
  }
  static Stage failed(Stage stage) {
    stage.status = Status::stream_error;
    return stage;
  }
  static Stage repeating(std::int64_t first, Stage stage) {
    stage.repeats = first;
    return stage;
  }

  // Four calls, each with `more` tokens than the last. An uncached token takes 0.1 ms to read.
  static Stages conversation(std::int64_t more, bool cached, bool timed) {
    Stages stages;
    double now_ms = 0;
    for (std::int64_t i = 0; i < 4; ++i) {
      const std::int64_t input = 1'000 + (i * more);
      const std::int64_t known = cached && i > 0 ? input - more : 0;
      const double first_ms = 50 + (0.1 * static_cast<double>(input - known));
      Stage& call = stages.emplace_back(chat(now_ms, first_ms + 100));
      call.input_tokens = input;
      call.cached_tokens = known;
      if (timed) call.ttft_ms = first_ms;
      now_ms += call.ms;
    }
    return stages;
  }

  void add(int count, const Stages& stages, double then_ms = 0) {
    Record record{.api = std::string(task_api)};
    double ms = 0;
    for (const Stage& stage : stages) ms = std::max(ms, stage.start_ms + stage.ms);
    record.task_ms = record.total_ms = ms + then_ms;
    if (!stages.empty()) record.stages = stages_text(stages);
    records.insert(records.end(), count, record);
  }

  void add_unfinished(int count) {
    Record record{.api = std::string(task_api)};
    record.finish_reason = results::unfinished_reason;
    records.insert(records.end(), count, record);
  }

  Explanation explained() {
    WaitLog log;
    results::Observations observations;
    for (std::int64_t id = 0; Record & record : records) {
      record.id = id++;
      log.add(0, record);
      observations.append(record, {});
    }
    log.add_shares(0, observations.stages().shares());
    Conditions conditions{.target = "answer", .api = std::string(task_api)};
    conditions.route = "";
    conditions.imported = "the application";
    conditions.sampled = sampled;
    return explain_wait(log.phases({{.conditions = conditions}}), 95).value_or(Explanation{});
  }

  StageBlame blame() { return explained().stages.value_or(StageBlame{}); }
  std::vector<std::string> codes() { return map_to_vector(explained().advice, &Advice::code); }

  std::map<std::string, double> times() {
    std::map<std::string, double> all;
    for (const results::StageShare& share : blame().shares.stages) all[share.name] = share.mean_ms;
    return all;
  }

  // It must be the only advice.
  Advice expect(const std::string& code, double share, double mean_ms, double tail_ms) {
    const std::vector<Advice> all = explained().advice;
    EXPECT_THAT(map_to_vector(all, &Advice::code), ElementsAre(code));
    const auto found = std::ranges::find(all, code, &Advice::code);
    Advice advice = found == all.end() ? Advice{} : *found;
    EXPECT_NEAR(advice.share.value_or(-1), share, 1e-6);
    EXPECT_NEAR(advice.saved_ms.value_or(-1), mean_ms, 0.01);
    EXPECT_NEAR(advice.tail_saved_ms.value_or(-1), tail_ms, 0.01);
    return advice;
  }

  const Stages clean{chat(0, 300), tool("a", 300, 100), tool("b", 300, 200), chat(500, 300)};
  std::vector<Record> records;
  bool sampled = false;
};

TEST_F(ExplainTasks, SaysNothingOfToolsSideBySideOrWithAModelCallBetween) {
  add(50, clean);
  add(50, {chat(0, 200), tool("a", 200, 200), chat(400, 200), tool("a", 600, 200)});
  EXPECT_THAT(codes(), IsEmpty());
}

TEST_F(ExplainTasks, FindsAStageThatIsSometimesFarSlower) {
  add(180, {span("rerank", 0, 40), chat(40, 300)});
  add(20, {span("rerank", 0, 1'240), chat(1'240, 300)});
  EXPECT_THAT(expect("spikes", 0.1, 120, 1'200).evidence, HasSubstr("where 40"));
}

TEST_F(ExplainTasks, BlamesNoStageWhereManyTimedOut) {
  add(70, clean);
  records.insert(records.end(), 30,
                 {.api = std::string(task_api), .status = Status::timeout, .failed_stage = "a"});
  EXPECT_THAT(explained().blamed_for_the_mean(), IsEmpty());
  EXPECT_THAT(blame_sentences(explained()).front(), HasSubstr("30 tasks that timed out"));
}

TEST_F(ExplainTasks, ToolsInTurnWouldTakeAsLongAsTheSlowest) {
  add(60, clean);
  add(40, {chat(0, 300), tool("a", 300, 100), tool("b", 400, 300), tool("c", 700, 200),
           chat(900, 300)});
  const Advice advice = expect("overlap", 0.4, 0.4 * 300, 300);
  EXPECT_EQ(advice.stage, "b");
  EXPECT_THAT(advice.evidence, HasSubstr("In 40% of tasks (100% of the slowest), 3 tools"));
  EXPECT_THAT(advice.evidence, HasSubstr("may not need to: b, c, a."));
}

TEST_F(ExplainTasks, ALongPauseBetweenToolsMayBeACallWithNoSpan) {
  add(100, {tool("a", 0, 300), tool("b", 700, 300)});
  EXPECT_THAT(expect("untimed", 1, 400, 400).evidence, HasSubstr("400 ms between a and b"));
}

TEST_F(ExplainTasks, ARepeatCostsOnlyWhatNoOtherToolHides) {
  add(50, clean);
  add(50, {tool("a", 0, 400), chat(400, 100), repeating(0, tool("a", 500, 400)),
           tool("b", 500, 150), chat(900, 100)});
  EXPECT_EQ(expect("repeated_calls", 0.5, 0.5 * 250, 250).stage, "a");
}

TEST_F(ExplainTasks, ACopyBesideTheFirstIsNoRepeat) {
  add(100, {tool("a", 0, 100), repeating(0, tool("a", 10, 400)), chat(410, 100)});
  EXPECT_THAT(codes(), IsEmpty());
}

TEST_F(ExplainTasks, RetriesCostTheirFailuresAndTheirPausesAndAreNeitherRepeatsNorInTurn) {
  add(90, clean);
  add(10, {chat(0, 300), failed(tool("a", 300, 200)), span("sleep", 500, 500),
           repeating(1, failed(tool("a", 1'000, 200))), span("sleep", 1'200, 1'000),
           repeating(1, tool("a", 2'200, 100)), chat(2'300, 300)});
  const Advice advice = expect("retries", 0.1, 190, 1'900);
  EXPECT_THAT(advice.evidence, HasSubstr("2 attempts failed"));
  EXPECT_EQ(advice.stage, "a");
}

TEST_F(ExplainTasks, ThePauseBeforeARetryIsNotAlsoTimeInNoSpan) {
  add(100, {failed(tool("a", 0, 100)), tool("a", 600, 100)});
  expect("retries", 1, 600, 600);
}

TEST_F(ExplainTasks, AClientsOwnRetryIsNamedAfterItsCall) {
  add(100, {chat(0, 1'000), failed(span("POST", 0, 100, 0)), span("POST", 600, 400, 0)});
  const Advice advice = expect("retries", 1, 600, 600);
  EXPECT_EQ(advice.stage, "chat");
  EXPECT_THAT(advice.evidence, HasSubstr("with 500 ms of waiting"));
}

TEST_F(ExplainTasks, AFailureCountsOnceAndAModelCallAfterItIsNoPause) {
  add(100, {failed(span("step", 0, 200)), failed(tool("a", 0, 200, 0)), chat(200, 300),
            span("step", 500, 100), tool("a", 500, 100, 3)});
  EXPECT_THAT(expect("retries", 1, 200, 200).evidence, HasSubstr("1 attempt failed"));
}

TEST_F(ExplainTasks, AFailureThatIsNotTriedAgainIsNoRetry) {
  add(100, {failed(tool("a", 0, 300)), tool("a", 0, 200), chat(300, 300)});
  EXPECT_THAT(codes(), IsEmpty());
}

TEST_F(ExplainTasks, AGrowingContextCostsThePrefillBeyondTheFirstCalls) {
  add(100, conversation(2'000, false, true));
  const Explanation found = explained();
  const auto advice = std::ranges::find(found.advice, "growing_context", &Advice::code);
  ASSERT_NE(advice, found.advice.end());
  EXPECT_NEAR(advice->saved_ms.value_or(0), 200 + 400 + 600, 12);
  EXPECT_THAT(advice->evidence, HasSubstr("from 1,000 to 7,000 tokens over 4 calls"));
}

TEST_F(ExplainTasks, AGrowingContextHasNoTimeWithoutFirstTokens) {
  add(100, conversation(2'000, false, false));
  EXPECT_THAT(codes(), ElementsAre("growing_context"));
  EXPECT_EQ(explained().advice.at(0).saved_ms, std::nullopt);
  const Split split = blame().parts.at(0).mean;
  for (const Part part : all_parts) EXPECT_EQ(split.knows(part), part == Part::other);
}

TEST_F(ExplainTasks, AContextThatIsSteadyOrCachedIsNotReported) {
  add(50, conversation(100, false, true));
  add(50, conversation(1'000, true, true));
  EXPECT_THAT(codes(), Not(testing::Contains("growing_context")));
}

TEST_F(ExplainTasks, TimeInNoSpanIsTheRootsAndTheWrappersAndHasItsPlace) {
  add(100, {span("agent", 0, 900), chat(0, 200, 0), tool("a", 700, 200, 0)}, 100);
  EXPECT_THAT(expect("untimed", 1, 600, 600).evidence,
              HasSubstr("500 ms between chat and a, in agent; 100 ms at the end, after a."));
  EXPECT_THAT(blame_sentences(explained()).front(), HasSubstr("agent, outside the spans"));
}

TEST_F(ExplainTasks, BlameGoesToTheStageThatSentARequestAndNotToItsWrapper) {
  add(100, {span("agent", 0, 1'000), span("retrieve", 0, 600, 0), span("POST", 10, 580, 1),
            chat(600, 350, 0), span("POST", 600, 350, 3), span("GET", 950, 50, 0)});
  EXPECT_EQ(times(), (std::map<std::string, double>{
                         {"agent", 0}, {"retrieve", 600}, {"chat", 350}, {"GET", 50}}));
  EXPECT_THAT(blame().for_the_mean, ElementsAre("retrieve"));
  const StageSpans spans = blame().spans.at(0);
  EXPECT_EQ(spans.times.at(0).name, "POST");
  EXPECT_NEAR(spans.times.at(0).mean_ms, 580, 0.01);
  EXPECT_NEAR(spans.times.at(1).mean_ms, 20, 0.01);
  EXPECT_THAT(codes(), IsEmpty());
}

TEST_F(ExplainTasks, ATaskWithNoSpanInsideStillCountsInTheMean) {
  add(50, {chat(0, 800)});
  add(50, {}, 10);
  EXPECT_EQ(times(), (std::map<std::string, double>{{"chat", 400}, {"(untimed)", 5}}));
}

TEST_F(ExplainTasks, UnfinishedTasksHideTheTailAndThenTheMean) {
  add(190, {chat(0, 300)});
  add(10, {chat(0, 300), tool("a", 300, 900)});
  add_unfinished(5);
  EXPECT_THAT(blame().for_the_tail, ElementsAre("a"));
  EXPECT_THAT(render_explanation(explained(), {}), HasSubstr("leave out 5 unfinished tasks."));
  add_unfinished(1);
  EXPECT_FALSE(explained().knows_tail());
  EXPECT_THAT(blame().for_the_tail, IsEmpty());
  EXPECT_THAT(explained().blamed_for_the_mean(), ElementsAre("chat"));
  EXPECT_THAT(render_explanation(explained(), {}), Not(HasSubstr("900 ms")));
  add_unfinished(45);
  EXPECT_THAT(explained().blamed_for_the_mean(), IsEmpty());
}

TEST_F(ExplainTasks, NoStageIsBlamedOnABiasedSample) {
  add(100, clean);
  sampled = true;
  EXPECT_THAT(explained().blamed_for_the_mean(), IsEmpty());
  EXPECT_FALSE(explained().knows_tail());
}

}  // namespace
}  // namespace tokenpace::explain
