#include "loadgen/pipeline/turn.h"

#include "base/lists.h"
#include "model/stage.h"
#include "results/summary/critical_path.h"
#include "support/expect.h"

namespace tokenpace::pipeline {
namespace {

// What a stage does with each call, in time from its start.
struct StageScript {
  Duration takes{};
  llm::Call::Outcome outcome;
  std::vector<std::pair<Duration, std::string>> tokens;
  Duration silence{}, sound{};  // that it sends as it ends
  Duration read_late{};         // its end is seen this long after it came
  std::vector<Chat> inputs;
};

class ScriptedCall : public llm::Call {
 public:
  ScriptedCall(net::Loop& loop, StageScript& script, const llm::CallSettings& settings,
               Callback on_done)
      : Call(settings, std::move(on_done)),
        loop_(loop),
        script_(script),
        timer_(loop, [this] { step(); }) {}

  void start(std::string /*request*/, const Start& start) override {
    EXPECT_FALSE(active_);
    script_.inputs.push_back(*start.input);
    start_ = start;
    sent_at_ = loop_.now();
    active_ = true;
    sent_ = 0;
    set_timer();
  }
  void cancel() override {
    timer_.cancel();
    active_ = false;
    on_done_({.record = {.status = Status::cancelled}, .ended_at = loop_.now()});
  }
  [[nodiscard]] bool active() const override { return active_; }
  [[nodiscard]] llm::CallProgress progress() const override { return {.sent_at = sent_at_}; }

 private:
  void set_timer() {
    timer_.set(sent_at_ + (sent_ < script_.tokens.size() ? script_.tokens[sent_].first
                                                         : script_.takes + script_.read_late));
  }

  void step() {
    if (sent_ < script_.tokens.size()) {
      if (start_.on_text) start_.on_text(script_.tokens[sent_].second, loop_.now());
      ++sent_;
      set_timer();
      return;
    }
    Outcome outcome = script_.outcome;
    outcome.ended_at = sent_at_ + script_.takes;
    for (const auto& [at, text] : script_.tokens) {
      outcome.text += text;
      outcome.record.ttft_ms = outcome.record.ttft_ms.value_or(to_ms(at));
      outcome.record.ttfo_ms = outcome.record.ttfo_ms.value_or(to_ms(at));
      outcome.record.total_ms = to_ms(at);
    }
    if (start_.playback != nullptr) {
      constexpr int rate = 8'000;
      std::vector<std::int16_t> samples(script_.silence * rate / 1s);
      for (std::int64_t i = 0; i < script_.sound * rate / 1s; ++i)
        samples.push_back(i % 2 == 0 ? 9'000 : -9'000);
      start_.playback->add(samples, rate, Arrival::exactly(outcome.ended_at));
    }
    active_ = false;
    on_done_(std::move(outcome));
  }

  net::Loop& loop_;
  StageScript& script_;
  net::Timer timer_;
  Start start_;
  Instant sent_at_;
  std::size_t sent_ = 0;
  bool active_ = false;
};

struct ScriptedClient : llm::Client {
  ScriptedClient(net::Loop& its_loop, StageScript& its_script)
      : loop(its_loop), script(its_script) {}

  void warm_up(std::function<void()> on_ready) override { on_ready(); }
  std::unique_ptr<llm::Call> new_call(const llm::CallSettings& settings,
                                      llm::Call::Callback on_done) override {
    return std::make_unique<ScriptedCall>(loop, script, settings, std::move(on_done));
  }

  net::Loop& loop;
  StageScript& script;
};

class PipelineTurn : public testing::Test {
 protected:
  StageScript& add(std::string name, Operation operation, const StageScript& script,
                   bool beside = false) {
    auto& stages = plan.layout.stages;
    const std::size_t step = stages.empty() ? 0 : stages.back().step + (beside ? 0 : 1);
    stages.push_back({.name = std::move(name),
                      .operation = operation,
                      .step = step,
                      .gives_output = operation == Operation::service});
    plan.stages.push_back({.render = [](const Chat&) { return "request"; }});
    clients.push_back(std::make_unique<ScriptedClient>(loop, scripts.emplace_back(script)));
    return scripts.back();
  }
  StageScript& add_stt() {
    return add("stt", Operation::transcription, {.takes = 100ms, .outcome = {.text = " Why? "}});
  }
  StageScript& add_llm() {
    return add(
        "llm", Operation::generation,
        {.takes = 1000ms,
         .tokens = {{50ms, "Because."}, {80ms, " It is"}, {900ms, " so. The"}, {990ms, " end"}}});
  }
  StageScript& add_tts() {
    return add("tts", Operation::speech, {.takes = 200ms, .silence = 30ms, .sound = 470ms});
  }
  StageScript& add_search(std::string name, Duration takes, std::vector<std::string> found,
                          bool beside = false) {
    return add(std::move(name), Operation::service,
               {.takes = takes, .outcome = {.documents = std::move(found)}}, beside);
  }

  void begin(Chat input = {.messages = {{.text = "Why?"}}}) {
    if (!turn) {
      turn.emplace(loop, plan, clients, settings,
                   [this](llm::Call::Outcome outcome) { ended.push_back(std::move(outcome)); });
    }
    turn->start("", {.scheduled_at = loop.now(),
                     .keep_text = true,
                     .input = std::make_shared<Chat>(std::move(input))});
  }
  Record run(Chat input = {.messages = {{.text = "Why?"}}}) {
    const std::size_t before = ended.size();
    begin(std::move(input));
    loop.run_until(loop.now() + 1h);
    EXPECT_EQ(ended.size(), before + 1);
    return ended.at(before).record;
  }

  static std::vector<std::string> said_to(const StageScript& script) {
    return map_to_vector(script.inputs, [](const Chat& chat) { return chat.messages.back().text; });
  }
  static std::vector<std::string> path_of(const Record& record) {
    const std::vector<Stage> stages = parse_stages(record.stages.value_or(""));
    return map_to_vector(results::critical_path(stages, record.ttfo_ms.value_or(0)),
                         [&](const results::PathSegment& part) {
                           return (part.stage ? stages[*part.stage].name : "gap") + " " +
                                  std::to_string(std::llround(part.ms));
                         });
  }

  net::Loop loop{Instant(1h)};
  TurnPlan plan{.salt = Salt::none};
  llm::CallSettings settings;
  std::deque<StageScript> scripts;
  std::vector<std::unique_ptr<llm::Client>> clients;
  std::vector<llm::Call::Outcome> ended;
  std::optional<Turn> turn;
};

TEST_F(PipelineTurn, SpeechBeginsAtTheFirstSentenceAndIsTimedToItsFirstSound) {
  add_stt();
  const StageScript& llm = add_llm();
  const StageScript& tts = add_tts();
  const Record record = run({});

  EXPECT_THAT(said_to(llm), ElementsAre("Why?"));
  EXPECT_THAT(said_to(tts), ElementsAre("Because.", "It is so.", "The end"));
  EXPECT_EQ(record.status, Status::ok);
  EXPECT_EQ(record.ttfo_ms, 100 + 80 + 200 + 30);
  EXPECT_THAT(path_of(record), ElementsAre("stt 100", "llm 80", "tts 230"));
  // The second sentence is asked for at 1,000 ms, and the third when that has come.
  EXPECT_EQ(record.total_ms, 1'400);
  EXPECT_EQ(record.task_ms, 1'400);
  EXPECT_EQ(record.stall_ms, 1'200 - (380 + 500));
  EXPECT_EQ(record.output_audio_ms, 1'500);
  EXPECT_THAT(map_to_vector(parse_stages(record.stages.value_or("")), &Stage::background),
              ElementsAre(false, false, false, true, true));
  EXPECT_EQ(record.read_lag_ms, 0);
  EXPECT_FALSE(record.timing_uncertain);
  EXPECT_EQ(run({}).stall_ms, record.stall_ms);
}

TEST_F(PipelineTurn, SpeechCanWaitForTheWholeAnswer) {
  plan.layout.by_sentence = false;
  add_llm();
  const StageScript& tts = add_tts();
  EXPECT_THAT(path_of(run()), ElementsAre("llm 1000", "tts 230"));
  EXPECT_THAT(said_to(tts), ElementsAre("Because. It is so. The end"));
}

TEST_F(PipelineTurn, TheLastCallThatAQuotaAllowsSpeaksTheRest) {
  plan.speech_calls = 2;
  add_llm();
  const StageScript& tts = add_tts();
  EXPECT_EQ(run().read_lag_ms, 0);
  EXPECT_THAT(said_to(tts), ElementsAre("Because.", "It is so. The end"));
}

TEST_F(PipelineTurn, SpeechWaitsForAServiceBesideTheModel) {
  add_llm();
  add_search("guard", 300ms, {}, true);
  add_tts();
  EXPECT_THAT(path_of(run()), ElementsAre("guard 300", "tts 230"));
}

TEST_F(PipelineTurn, WithNoTextModelAServicesOutputIsSpoken) {
  add_stt();
  add_search("agent", 50ms, {}).outcome.text = "It is late. Go home.";
  const StageScript& tts = add_tts();
  run({});
  EXPECT_THAT(said_to(tts), ElementsAre("It is late.", "Go home."));
}

TEST_F(PipelineTurn, HandsOnTheEmbeddingAndTheBestPassages) {
  plan.layout.passages = 2;
  const StageScript& embed =
      add("embed", Operation::embeddings, {.takes = 10ms, .outcome = {.embedding = "[1,2]"}});
  const StageScript& search = add_search("search", 70ms, {"a", "b"});
  add_search("profile", 20ms, {"c"}, true);
  const StageScript& rerank =
      add("rerank", Operation::rerank, {.takes = 40ms, .outcome = {.ranking = {2, 9, 0, 1}}});
  const StageScript& llm = add_llm();
  plan.layout.stages.back().system = "Be brief.";
  const Record record = run();

  EXPECT_THAT(embed.inputs.at(0).documents, ElementsAre("Why?"));
  EXPECT_EQ(search.inputs.at(0).embedding, "[1,2]");
  EXPECT_THAT(rerank.inputs.at(0).documents, ElementsAre("a", "b", "c"));
  EXPECT_THAT(map_to_vector(llm.inputs.at(0).messages, &Message::text),
              ElementsAre("Be brief.", "c\n\na\n\nWhy?"));
  EXPECT_THAT(path_of(record), ElementsAre("embed 10", "search 70", "rerank 40", "llm 50"));
  EXPECT_EQ(record.total_ms, 120 + 990);
  EXPECT_EQ(ended.back().text, "Because. It is so. The end");
}

TEST_F(PipelineTurn, ARerankIsSkippedWhenNothingWasFound) {
  add_search("search", 70ms, {});
  add("rerank", Operation::rerank, {.takes = 40ms});
  add_llm();
  EXPECT_THAT(path_of(run()), ElementsAre("search 70", "llm 50"));
}

TEST_F(PipelineTurn, TheSameSpeechNeverGivesAColdModelTheSamePrefix) {
  plan.salt = Salt::before_system;
  add_stt();
  const StageScript& llm = add_llm();
  run({});
  run({});
  const auto system = [&](std::size_t i) { return llm.inputs.at(i).messages.front().text; };
  EXPECT_NE(system(0).substr(0, 16), system(1).substr(0, 16));

  plan.salt = Salt::after_system;
  run({});
  run({});
  EXPECT_EQ(system(2), system(3));
  EXPECT_NE(said_to(llm).at(2), said_to(llm).at(3));
}

TEST_F(PipelineTurn, AFailedStageIsNamedAndCancelsTheRest) {
  add_llm();
  add_tts().outcome.record = {
      .status = Status::http_error, .http_status = 503, .error = "HTTP 503: busy"};
  const Record record = run();

  EXPECT_EQ(record.status, Status::http_error);
  EXPECT_EQ(record.http_status, 503);
  EXPECT_EQ(record.failed_stage, "tts");
  EXPECT_EQ(record.error, "stage tts: HTTP 503: busy");
  EXPECT_EQ(record.duration_ms, 280);
  EXPECT_EQ(record.ttfo_ms, std::nullopt);
  EXPECT_THAT(map_to_vector(parse_stages(record.stages.value_or("")), &Stage::status),
              ElementsAre(Status::cancelled, Status::http_error));
}

TEST_F(PipelineTurn, AModelThatBreaksOffAfterSpeechHasBegunFailsTheTurn) {
  add_llm().outcome.record = {.status = Status::truncated, .error = "cut"};
  add_tts();
  const Record record = run();
  EXPECT_EQ(record.status, Status::truncated);
  EXPECT_EQ(record.failed_stage, "llm");
}

TEST_F(PipelineTurn, AnOutputThatTheNextStageCannotUseFailsTheTurn) {
  StageScript& stt = add_stt();
  StageScript& search = add_search("search", 1ms, {});
  StageScript& llm = add_llm();
  const StageScript& tts = add_tts();

  llm.tokens = {{50ms, "*** ..."}};
  EXPECT_EQ(run({}).error, "stage llm: the answer has no word to speak");
  search.outcome.documents.assign(most_passages + 1, "a");
  EXPECT_THAT(run({}).error.value_or(""), HasSubstr("stage search: the number of passages"));
  stt.outcome.text = " ";
  EXPECT_EQ(run({}).error, "stage stt: the transcript is empty");
  EXPECT_THAT(tts.inputs, IsEmpty());
}

TEST_F(PipelineTurn, HasNoFirstSoundWhereWhatItSpokeProvesToBeReasoning) {
  add_llm().outcome.record.ttfo_ms = 900;
  add_tts();
  const Record record = run();
  EXPECT_EQ(record.ttfo_ms, std::nullopt);
  EXPECT_EQ(record.untimed, true);
}

TEST_F(PipelineTurn, TheTimeoutIsForTheWholeTurn) {
  settings.timeout = 1050ms;
  add_stt();
  add_llm();
  const Record record = run({});
  EXPECT_EQ(record.status, Status::timeout);
  EXPECT_EQ(record.failed_stage, "llm");
  EXPECT_EQ(record.duration_ms, 1'050);
}

TEST_F(PipelineTurn, ACancelledTurnBlamesNoStage) {
  add_llm();
  add_tts();
  begin();
  loop.run_until(loop.now() + 100ms);
  turn->cancel();
  ASSERT_EQ(ended.size(), 1U);
  EXPECT_EQ(ended[0].record.status, Status::cancelled);
  EXPECT_EQ(ended[0].record.failed_stage, std::nullopt);
  EXPECT_FALSE(turn->active());
}

TEST_F(PipelineTurn, OurOwnDelayBetweenStagesIsReadLag) {
  add_stt().read_late = 30ms;
  add_llm();
  const Record record = run({});
  EXPECT_THAT(path_of(record), ElementsAre("stt 100", "gap 30", "llm 50"));
  EXPECT_EQ(record.read_lag_ms, 30);
  EXPECT_TRUE(record.timing_uncertain);
}

TEST_F(PipelineTurn, OnlyAStageOnThePathMakesItsTimingUncertain) {
  StageScript& slow = add_search("search", 70ms, {});
  StageScript& quick = add_search("profile", 20ms, {}, true);
  add_llm();
  quick.outcome.record = {.read_lag_ms = 5, .timing_uncertain = true};
  EXPECT_FALSE(run().timing_uncertain);
  slow.outcome.record = quick.outcome.record;
  const Record record = run();
  EXPECT_TRUE(record.timing_uncertain);
  EXPECT_EQ(record.read_lag_ms, 5);
}

TEST_F(PipelineTurn, CostsWhatAllItsCallsDoOrNothingKnown) {
  add_stt();
  add_llm().outcome.record.cost_usd = 1;
  add_tts().outcome.record.cost_usd = 0.25;
  EXPECT_EQ(run({}).cost_usd, 1.75);
  plan.stages[0].hosted = true;
  EXPECT_EQ(run({}).cost_usd, std::nullopt);
}

}  // namespace
}  // namespace tokenpace::pipeline
