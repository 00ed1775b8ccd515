#include "commands/explain/stages.h"

#include <cmath>
#include <functional>

#include "base/lists.h"
#include "base/random.h"
#include "commands/explain/render.h"
#include "support/expect.h"

namespace tokenpace::explain {
namespace {

// Made-up turns, whose stages have known times.
class ExplainStages : public testing::Test {
 protected:
  using Stages = std::vector<Stage>;

  double about(double ms) { return ms * std::exp(0.03 * random.normal()); }

  Stage call(const char* name, Api api, double ms) {
    return {.kind = api == Api::http ? Stage::Kind::tool : Stage::Kind::model,
            .name = name,
            .ms = about(ms),
            .api = std::string(name_of(api)),
            .rtt_ms = 2};
  }

  // It writes 100 tokens, at 5 ms each.
  Stage model(double ttft_ms, int handed_tokens) {
    Stage stage = call("llm", Api::openai_chat, ttft_ms);
    stage.ttft_ms = stage.ms;
    stage.handoff_ms = stage.ms + (5 * (handed_tokens - 1));
    stage.ms += 5 * 99;
    stage.tpot_ms = 5;
    stage.input_tokens = 200;
    stage.output_tokens = 100;
    return stage;
  }

  Stage speech(double ms, double silence_ms) {
    Stage stage = call("tts", Api::openai_speech, ms);
    stage.handoff_ms = stage.ms + silence_ms;
    stage.leading_silence_ms = silence_ms;
    stage.ms += 600;
    return stage;
  }

  static Stages in_order(Stages stages) {
    for (std::size_t i = 1; i < stages.size(); ++i)
      stages[i].start_ms = stages[i - 1].handed_off_at();
    return stages;
  }

  void add_records(Conditions conditions, int count, const std::function<void(Record&)>& fill) {
    conditions.input_tokens = conditions.output_tokens = std::nullopt;
    const std::int64_t index = std::ssize(results);
    results::StageLog shares;
    for (int i = 0; i < count; ++i) {
      Record record{.id = i, .in_flight = conditions.virtual_users() - 1, .api = conditions.api};
      fill(record);
      log.add(index, record);
      shares.add(record);
    }
    log.add_shares(index, shares.shares());
    results.push_back({.index = index, .conditions = std::move(conditions)});
  }

  void add(Conditions conditions, int count, const std::function<Stages(std::int64_t)>& stages_of) {
    if (conditions.generates()) conditions.api = pipeline_api;
    add_records(std::move(conditions), count, [&](Record& record) {
      const Stages stages = stages_of(record.id);
      double wait_ms = 0;
      for (const Stage& stage : stages) {
        wait_ms = std::max(wait_ms, stage.handed_off_at());
        if (stage.status.value_or(Status::ok) == Status::ok) continue;
        record.status = Status::timeout;
        record.failed_stage = stage.name;
      }
      record.ttft_ms = record.ttfo_ms = record.total_ms = record.task_ms = wait_ms;
      record.stages = stages_text(stages);
    });
  }

  // Checks that everything adds up.
  [[nodiscard]] Explanation explained() const {
    Explanation found = explain_wait(log.phases(results), 95).value_or(Explanation{});
    const auto check = [](const Split& split, double ms) {
      double sum = 0;
      for (const Part part : all_parts) sum += split.ms(part);
      EXPECT_NEAR(sum, ms, 0.01);
    };
    const StageBlame blame = found.stages.value_or(StageBlame{});
    check(found.mean, found.mean.wait_ms);
    check(found.tail, found.tail.wait_ms);
    for (const StageParts& parts : blame.parts) {
      const auto share =
          std::ranges::find(blame.shares.stages, parts.name, &results::StageShare::name);
      check(parts.mean, share->mean_ms);
      check(parts.tail, share->tail_ms);
    }
    return found;
  }

  [[nodiscard]] StageBlame blame() const { return explained().stages.value_or(StageBlame{}); }

  [[nodiscard]] StageParts parts_of(const std::string& name) const {
    for (const StageParts& parts : blame().parts) {
      if (parts.name == name) return parts;
    }
    ADD_FAILURE() << name << " was not split";
    return {};
  }

  [[nodiscard]] Advice advice(const std::string& code, const std::string& stage = "") const {
    for (const Advice& each : explained().advice) {
      if (each.code == code && each.stage == stage) return each;
    }
    return {};
  }
  [[nodiscard]] double saved_ms(const std::string& code, const std::string& stage = "") const {
    return advice(code, stage).saved_ms.value_or(0);
  }

  Random random{1};
  WaitLog log;
  std::vector<ResultInfo> results;
};

TEST_F(ExplainStages, BlamesTheStageThatQueuesAndSplitsIt) {
  const auto turn = [&](double queue_ms) {
    return [&, queue_ms](std::int64_t) {
      return in_order(
          {call("stt", Api::openai_transcriptions, 300), model(100 + queue_ms, 11), speech(80, 0)});
    };
  };
  add({.purpose = Purpose::unloaded}, 30, turn(0));
  add({.concurrency = 20, .purpose = Purpose::loaded}, 200, turn(600));
  EXPECT_THAT(blame().for_the_mean, ElementsAre("llm"));
  const Split llm = parts_of("llm").mean;
  EXPECT_NEAR(llm.ms(Part::queue), 600, 10);
  EXPECT_NEAR(llm.ms(Part::generation), 50, 0.01);
  EXPECT_NEAR(llm.ms(Part::network), 2, 0.01);
  EXPECT_EQ(parts_of("stt").mean.ms(Part::queue), 0);
  EXPECT_EQ(explained().advice.front().code, "more_replicas");
  EXPECT_NEAR(saved_ms("more_replicas", "llm"), 600, 10);
  EXPECT_EQ(advice("smaller_model", "stt").when, "once llm no longer queues");
}

TEST_F(ExplainStages, TheTailHasABlameOfItsOwn) {
  add({}, 200, [&](std::int64_t id) {
    return in_order({call("search", Api::http, id % 20 == 0 ? 400 : 30), model(600, 1)});
  });
  EXPECT_THAT(blame().for_the_mean, ElementsAre("llm"));
  EXPECT_THAT(blame().for_the_tail, ElementsAre("search"));
  EXPECT_NEAR(parts_of("search").tail.wait_ms, 400, 15);
}

TEST_F(ExplainStages, SaysWhenItCannotTell) {
  add({.target = "rag"}, 10, [&](std::int64_t) {
    return in_order(
        {call("embed", Api::openai_embeddings, 20), call("search", Api::http, 300), model(297, 1)});
  });
  EXPECT_THAT(blame().for_the_mean, testing::UnorderedElementsAre("search", "llm"));
  EXPECT_THAT(blame().for_the_tail, IsEmpty());
  const std::string text = render_explanation(explained(), {});
  EXPECT_THAT(text, HasSubstr("too close to tell apart"));
  EXPECT_THAT(text, HasSubstr("too few turns"));
}

TEST_F(ExplainStages, CountsFailedTurnsByTheirStage) {
  add({}, 40, [&](std::int64_t id) {
    Stages stages = in_order({model(100, 5), speech(80, 0)});
    if (id < 3) stages.back().status = Status::timeout;
    return stages;
  });
  EXPECT_EQ(explained().mean.requests, 37);
  EXPECT_THAT(render_explanation(explained(), {}), HasSubstr("3 turns that failed: 3 in tts"));
}

TEST_F(ExplainStages, ASavingIsCappedByTheStageBesideIt) {
  const auto turn = [&](double search_ms) {
    return [&, search_ms](std::int64_t) {
      Stages stages = in_order({call("search", Api::http, search_ms), model(100, 1)});
      stages.push_back(call("profile", Api::http, 300));
      stages[1].start_ms = std::max(stages[0].ms, stages[2].ms);
      return stages;
    };
  };
  add({.purpose = Purpose::unloaded}, 30, turn(50));
  add({.concurrency = 8, .purpose = Purpose::loaded}, 100, turn(500));
  EXPECT_NEAR(parts_of("search").mean.ms(Part::queue), 450, 10);
  EXPECT_NEAR(saved_ms("more_replicas", "search"), 200, 10);
  EXPECT_THAT(advice("overlap", "profile").code, IsEmpty());
}

TEST_F(ExplainStages, ServicesInARowCanOverlapButModelsCannot) {
  add({}, 50, [&](std::int64_t) {
    return in_order({call("embed", Api::openai_embeddings, 150), call("search", Api::http, 300),
                     call("profile", Api::http, 200), model(100, 1)});
  });
  EXPECT_NEAR(saved_ms("overlap", "profile"), 200, 5);
  EXPECT_EQ(std::ranges::count(explained().advice, "overlap", &Advice::code), 1);
}

TEST_F(ExplainStages, ALongFirstSentenceAndLeadingSilenceEachGetTheirSaving) {
  add({}, 50, [&](std::int64_t) { return in_order({model(100, 48), speech(80, 250)}); });
  EXPECT_NEAR(saved_ms("shorter_first_sentence", "llm"), 5 * 40, 1);
  EXPECT_NEAR(saved_ms("trim_silence", "tts"), 250, 0.01);
  EXPECT_NEAR(parts_of("tts").mean.ms(Part::leading_silence), 250, 0.01);
  EXPECT_THAT(advice("overlap", "llm").code, IsEmpty());
}

TEST_F(ExplainStages, SpeechThatWaitsForTheWholeAnswerCanBeginSooner) {
  add({}, 50, [&](std::int64_t) { return in_order({model(100, 100), speech(80, 0)}); });
  EXPECT_NEAR(saved_ms("overlap", "llm"), 5 * 85, 1);
  EXPECT_THAT(advice("trim_silence", "tts").code, IsEmpty());
}

TEST_F(ExplainStages, ARerankerIsSplitByWhatItTookAloneForOtherNumbersOfDocuments) {
  add({.purpose = Purpose::unloaded}, 30, [&](std::int64_t) {
    Stage rerank = call("rerank", Api::rerank, 40 + (10 * 50));
    rerank.batch_size = 50;
    return in_order({rerank, model(100, 1)});
  });
  add_records({.target = "rerank", .api = "rerank", .purpose = Purpose::lengths}, 20,
              [&](Record& record) {
                record.batch_size = record.id % 2 == 0 ? 2 : 25;
                record.ttft_ms = record.ttfo_ms =
                    about(40 + (10 * static_cast<double>(*record.batch_size)));
              });
  EXPECT_NEAR(parts_of("rerank").mean.ms(Part::prefill), 500, 15);
  EXPECT_NEAR(saved_ms("fewer_passages", "rerank"), 250, 10);
}

TEST_F(ExplainStages, ARealtimeTurnCanEndSooner) {
  add({.api = "openai-realtime", .turn_silence_ms = 700}, 50, [&](std::int64_t) {
    return in_order({{.name = "end of turn", .ms = 720},
                     {.name = "response", .ms = about(200)},
                     {.name = "leading silence", .ms = 90}});
  });
  EXPECT_THAT(blame().for_the_mean, ElementsAre("end of turn"));
  EXPECT_NEAR(saved_ms("end_of_turn", "end of turn"), 500, 0.01);
  EXPECT_NEAR(saved_ms("trim_silence", "leading silence"), 90, 0.01);
  EXPECT_THAT(advice("smaller_model", "end of turn").code, IsEmpty());
  EXPECT_THAT(blame().for_the_tail, IsEmpty());
  EXPECT_THAT(render_explanation(explained(), {}),
              AllOf(HasSubstr("wait only"), Not(HasSubstr("tokens"))));
}

TEST_F(ExplainStages, AnEndOfTurnThatIsNotReportedIsNotTakenForTheModelsWork) {
  add({.api = "gemini-live", .turn_silence_ms = 700}, 50,
      [&](std::int64_t) { return Stages{{.name = "response", .ms = 700 + about(200)}}; });
  EXPECT_NEAR(saved_ms("end_of_turn", "response"), 500, 0.01);
  EXPECT_THAT(advice("smaller_model", "response").code, IsEmpty());
}

TEST_F(ExplainStages, ManyTasksAreAllCountedThoughFewAreKept) {
  add({.api = std::string(task_api)}, 9'000, [&](std::int64_t) {
    return Stages{
        {.kind = Stage::Kind::span, .name = "agent", .start_ms = 50, .ms = 500},
        {.kind = Stage::Kind::tool, .name = "fetch", .start_ms = 50, .ms = 200, .parent = 0},
        {.kind = Stage::Kind::tool, .name = "fetch", .start_ms = 250, .ms = 200, .parent = 0}};
  });
  EXPECT_LE(log.phases(results).front().waits.size(), 4'000);
  EXPECT_EQ(explained().mean.requests, 9'000);
  EXPECT_THAT(blame().for_the_mean, ElementsAre("fetch"));
  EXPECT_NEAR(saved_ms("overlap", "fetch"), 200, 0.01);
  EXPECT_THAT(advice("overlap", "fetch").when, HasSubstr("if none needs"));
}

TEST_F(ExplainStages, SpeechByItselfHasSilenceAndNeitherThinkingNorTokens) {
  add_records({.api = "openai-speech"}, 40, [&](Record& record) {
    record.input_characters = 20 + (10 * record.id);
    record.ttft_ms = about(80 + static_cast<double>(*record.input_characters));
    record.leading_silence_ms = 150;
    record.ttfo_ms = *record.ttft_ms + 150;
    record.total_ms = 2'000;
  });
  const Explanation found = explained();
  EXPECT_NEAR(found.mean.ms(Part::leading_silence), 150, 0.01);
  EXPECT_NEAR(found.mean.ms(Part::prefill), 215, 10);
  EXPECT_FALSE(found.mean.knows(Part::thinking));
  EXPECT_THAT(map_to_vector(found.advice, &Advice::code),
              ElementsAre("trim_silence", "shorter_input", "smaller_model"));
  const std::string text = render_explanation(found, {});
  EXPECT_THAT(
      text, AllOf(HasSubstr("per character"), Not(HasSubstr("tokens")), Not(HasSubstr("prompt"))));
}

}  // namespace
}  // namespace tokenpace::explain
