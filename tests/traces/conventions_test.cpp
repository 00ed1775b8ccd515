// The spans here have the names, attributes and shapes that the real libraries sent.
#include "traces/conventions.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "results/summary/critical_path.h"
#include "support/made_up_spans.h"
#include "traces/trace_records.h"

namespace tokenpace::traces {
namespace {

using WholeMs = std::map<std::string, std::int64_t>;
using Attributes = MadeUpSpan::Attributes;

struct Traced {
  explicit Traced(const std::vector<MadeUpSpan>& made)
      : spans(built(made)), tasks(tasks_in(spans)) {}

  [[nodiscard]] const TracedCall& call(std::size_t i = 0) const { return tasks.at(0).calls.at(i); }
  [[nodiscard]] WholeMs path() const {
    const TracedTask& task = tasks.at(0);
    WholeMs times;
    for (const auto& part : results::critical_path(task.stages, task.record.task_ms.value())) {
      if (part.ms >= 0.5)
        times[part.stage ? task.stages[*part.stage].name : "(untimed)"] += std::llround(part.ms);
    }
    return times;
  }

  std::vector<Span> spans;
  std::vector<TracedTask> tasks;
};

TEST(Conventions, EachGivesTheModelAndCountsOfACallWhichAloneIsATask) {
  const std::vector<Attributes> conventions{
      {{"gen_ai.operation.name", "chat"},
       {"gen_ai.request.model", "m"},
       {"gen_ai.usage.input_tokens", "92"},
       {"gen_ai.usage.cache_read.input_tokens", "80"},
       {"gen_ai.usage.output_tokens", "20"}},
      {{"llm.token_count.prompt", "92"},
       {"llm.token_count.completion", "20"},
       {"llm.token_count.prompt_details.cache_read", "80"},
       {"llm.model_name", "m"},
       {"openinference.span.kind", "LLM"}},
      {{"llm.request.type", "chat"},
       {"gen_ai.request.model", "m"},
       {"gen_ai.usage.prompt_tokens", "92"},
       {"gen_ai.usage.cache_read_input_tokens", "80"},
       {"gen_ai.usage.completion_tokens", "20"}},
      {{"ai.operationId", "ai.streamText.doStream"},
       {"ai.model.id", "m"},
       {"ai.usage.inputTokens", "92"},
       {"ai.usage.cachedInputTokens", "80"},
       {"ai.usage.outputTokens", "20"}},
      {{"langfuse.observation.type", "generation"},
       {"langfuse.observation.model.name", "m"},
       {"langfuse.observation.usage_details",
        R"({"completion_tokens":20,"prompt_tokens":92,"prompt_tokens_details":{"cached_tokens":80}})"}},
      {{"langfuse.observation.type", "generation"},
       {"langfuse.observation.model.name", "m"},
       {"langfuse.observation.usage_details",
        R"({"input":12,"cache_read_input_tokens":80,"output":20})"}},
  };
  for (const Attributes& attributes : conventions) {
    const Traced traced({{1, 1, 0, "call", 0, 300, attributes}});
    const Record& call = traced.call().record;
    EXPECT_EQ(std::tuple(call.target, call.input_tokens, call.cached_tokens, call.output_tokens),
              std::tuple("m", 92, 80, 20));
    EXPECT_EQ(call.ttft_ms, std::nullopt);
    EXPECT_EQ(traced.path(), (WholeMs{{"call", 300}}));
  }
}

TEST(Conventions, PipecatsCountForAnthropicLeavesOutTheCache) {
  for (const auto& [provider, input] : {std::pair("anthropic", 150), std::pair("openai", 100)}) {
    const Traced traced({{1,
                          1,
                          0,
                          "llm",
                          0,
                          300,
                          {{"gen_ai.operation.name", "chat"},
                           {"gen_ai.provider.name", provider},
                           {"gen_ai.usage.input_tokens", "100"},
                           {"gen_ai.usage.cache_read.input_tokens", "30"},
                           {"gen_ai.usage.cache_creation.input_tokens", "20"}}}});
    EXPECT_EQ(traced.call().record.input_tokens, input);
  }
}

TEST(Conventions, TheAiSdkTimesATokenWhereOpenTelemetryTimesAChunk) {
  for (const auto& [key, is_chunk] :
       {std::pair("gen_ai.response.time_to_first_chunk", true),
        std::pair("gen_ai.client.operation.time_to_first_chunk", false)}) {
    const Traced traced(
        {{1, 1, 0, "chat", 0, 300, {{"gen_ai.operation.name", "chat"}, {key, "0.09"}}}});
    EXPECT_EQ(traced.call().record.ttft_ms, 90);
    EXPECT_EQ(traced.call().first_is_chunk, is_chunk);
  }
}

TEST(Conventions, AToolInsideTheAiSdksLegacySpanIsNotTheModelsTime) {
  const Traced traced(
      {{1, 1, 0, "ai.generateText", 0, 700, {{"ai.operationId", "ai.generateText"}}},
       {1, 2, 1, "call", 0, 700, {{"ai.operationId", "ai.generateText.doGenerate"}}},
       {1,
        3,
        2,
        "ai.toolCall",
        180,
        690,
        {{"ai.operationId", "ai.toolCall"}, {"ai.toolCall.name", "look_up"}}}});
  EXPECT_EQ(traced.call().record.total_ms, 180);
  EXPECT_EQ(traced.path(),
            (WholeMs{{"call", 180}, {"ai.toolCall look_up", 510}, {"(untimed)", 10}}));
}

std::vector<MadeUpSpan> pipecat_turn() {
  return {
      {1, 2, 1, "turn", 0, 5'000, {{"turn.number", "1"}, {"turn.user_bot_latency_seconds", "1.2"}}},
      {1, 3, 2, "stt", 1'000, 2'500, {{"gen_ai.operation.name", "stt"}, {"metrics.ttfb", "0.3"}}},
      {1, 4, 2, "llm", 3'000, 3'900, {{"gen_ai.operation.name", "chat"}, {"metrics.ttfb", "0.01"}}},
      {1, 5, 2, "tts", 3'200, 5'000, {{"gen_ai.operation.name", "tts"}, {"metrics.ttfb", "0.1"}}}};
}

TEST(Conventions, PipecatsTranscriptionBeginsWhenTheUserStopsSpeaking) {
  const Traced traced(pipecat_turn());
  EXPECT_EQ(traced.call().record.total_ms, 300);
  EXPECT_EQ(traced.path(), (WholeMs{{"stt", 300}, {"(untimed)", 500}, {"llm", 200}, {"tts", 200}}));
}

TEST(Conventions, ATurnThatWasNeverAnsweredIsUnfinishedButAGreetingIsNoTask) {
  std::vector<MadeUpSpan> spans = pipecat_turn();
  spans.front().attributes.pop_back();
  spans.pop_back();
  const Traced unanswered(spans);
  const TracedTask& task = unanswered.tasks.at(0);
  EXPECT_FALSE(task.only_calls);
  EXPECT_EQ(std::pair(task.record.finish_reason.value(), task.record.duration_ms.value()),
            std::pair(std::string("unfinished"), 2'800.0));
  spans.erase(spans.begin() + 1);
  EXPECT_TRUE(Traced(spans).tasks.at(0).only_calls);
}

TEST(Conventions, LiveKitsWaitEndsWhenTheAgentSpeaksAndEachCallCountsOnce) {
  const std::pair<std::string, std::string> model("gen_ai.request.model", "m");
  const Traced traced({
      {1, 1, 0, "agent_session", 0, 9'000, {{"lk.agent_label", "a"}}},
      {1, 2, 1, "user_turn", 0, 1'500, {model, {"lk.end_of_turn_delay", "0.5"}}},
      {1,
       3,
       1,
       "agent_turn",
       1'500,
       4'000,
       {{"lk.e2e_latency", "0.8"},
        {"gen_ai.operation.name", "invoke_agent"},
        {"lk.speech_id", "s"},
        {"lk.end_of_turn_delay", "0.5"},
        {"lk.transcription_delay", "0.38"}}},
      {1, 4, 3, "llm_node", 1'500, 2'400, {model, {"lk.response.ttft", "0.12"}}},
      {1, 5, 4, "llm_request", 1'500, 2'400, {model, {"gen_ai.operation.name", "chat"}}},
      {1, 6, 5, "llm_request_run", 1'500, 2'400, {model, {"lk.retry_count", "0"}}},
      {1, 7, 3, "tts_node", 1'620, 4'000, {model, {"lk.response.ttfb", "0.1"}}},
      {1, 8, 7, "tts_stream_adapter", 1'620, 4'000, {model, {"lk.tts.label", "t"}}},
      {1, 9, 8, "tts_request", 1'700, 2'900, {model, {"lk.tts.label", "t"}}},
      {1, 10, 8, "tts_request", 2'900, 4'000, {model, {"lk.tts.label", "t"}}},
      {1, 11, 3, "agent_speaking", 1'800, 4'000},
  });
  EXPECT_EQ(traced.path(), (WholeMs{{"transcription", 380},
                                    {"end of turn", 120},
                                    {"llm_request_run", 200},
                                    {"tts_request", 100}}));
  EXPECT_EQ(traced.tasks.at(0).calls.size(), 3);
  EXPECT_EQ(traced.call().record.ttft_ms, 120);
  EXPECT_TRUE(traced.tasks.at(1).only_calls && traced.tasks.at(1).calls.empty());
}

TEST(Conventions, AConversationWithNoTurnIsNoTask) {
  const Traced traced({{1, 1, 0, "conversation", 0, 60'000, {{"conversation.type", "voice"}}}});
  EXPECT_TRUE(traced.tasks.at(0).only_calls);
}

TEST(Conventions, ANameThatIsASentenceIsNotKept) {
  const Traced traced(
      {{1, 1, 0, "Find out for Ann Lee where the quokkas go in winter.task", 0, 5}});
  EXPECT_EQ(traced.tasks.at(0).record.target, "(long name)");
}

TEST(Conventions, EveryAttributeThatHeldContentIsKnownToHoldIt) {
  for (const char* key : {"input.value",
                          "output.value",
                          "llm.input_messages.0.message.content",
                          "llm.invocation_parameters",
                          "llm.tools.0.tool.json_schema",
                          "embedding.embeddings.0.embedding.vector",
                          "retrieval.documents.0.document.content",
                          "gen_ai.output.messages",
                          "gen_ai.system_instructions",
                          "gen_ai.tool.definitions",
                          "gen_ai.tool.call.result",
                          "gen_ai.prompt.0.content",
                          "traceloop.entity.input",
                          "ai.prompt",
                          "ai.value",
                          "ai.values",
                          "ai.embedding",
                          "ai.response.text",
                          "ai.response.toolCalls",
                          "ai.response.reasoning",
                          "ai.toolCall.args",
                          "langfuse.observation.output",
                          "langfuse.observation.status_message",
                          "input",
                          "output",
                          "text",
                          "transcript",
                          "text_output",
                          "settings.prompt",
                          "settings.system_instruction",
                          "lk.pii.chat_ctx",
                          "lk.pii.user_input",
                          "lk.user_input",
                          "lk.response.function_calls",
                          "exception.message"})
    EXPECT_TRUE(holds_content(key)) << key;
  for (const char* key : {"user.id", "session.id", "gen_ai.prompt.name", "gen_ai.agent.name",
                          "langfuse.observation.metadata.plan", "http.route", "lk.agent_label"})
    EXPECT_FALSE(holds_content(key)) << key;
}

}  // namespace
}  // namespace tokenpace::traces
