#include "llm/dialect/model_quirks.h"

#include <gmock/gmock.h>

#include "base/json_writer.h"

namespace tokenpace::llm {
namespace {

std::string_view effort_sent_to(std::string_view model, std::string_view effort,
                                Api api = Api::openai_chat) {
  return nearest_effort(with_models_quirks({}, api, model), effort);
}

std::optional<Quirks> after_refusal(std::string_view message, const Written& written,
                                    Api api = Api::openai_chat, Quirks before = {}) {
  return corrected_quirks(before, api, written,
                          R"({"error":{"message":)" + json_string(message) + "}}");
}

TEST(ModelQuirks, AModelIsKnownUnderEachProvidersName) {
  for (const char* model : {"claude-haiku-4-5", "us.anthropic.claude-haiku-4-5-20251001-v1:0",
                            "claude-sonnet-4@20250514", "anthropic/claude-opus-4.1",
                            "claude-3-7-sonnet-latest", "models/gemini-2.5-flash"})
    EXPECT_TRUE(with_models_quirks({}, Api::anthropic, model).older_thinking) << model;
  for (const char* model : {"claude-opus-4-6", "claude-haiku-5-5", "glm-4-5", "gemini-3-flash", ""})
    EXPECT_FALSE(with_models_quirks({}, Api::anthropic, model).older_thinking) << model;
}

TEST(ModelQuirks, AnEffortBecomesTheNearestThatStillReasons) {
  EXPECT_EQ(effort_sent_to("gpt-5-mini", "minimal"), "minimal");
  EXPECT_EQ(effort_sent_to("gpt-5-mini", "none"), "minimal");
  EXPECT_EQ(effort_sent_to("gpt-5.1", "minimal"), "low");
  EXPECT_EQ(effort_sent_to("gpt-5.1", "max"), "high");
  EXPECT_EQ(effort_sent_to("claude-opus-5", "minimal", Api::anthropic), "low");
  EXPECT_EQ(effort_sent_to("gemini-3-flash", "xhigh", Api::gemini), "high");
  EXPECT_EQ(effort_sent_to("qwen3-o1x", "max"), "max");
}

TEST(ModelQuirks, ABudgetStaysUnderTheClientsCap) {
  const auto body_with = [](std::string_view text) {
    const JsonObject body = scan_object(text);
    BodyEdits edits(body);
    Written written;
    write_effort(dialect_of(Api::anthropic), {.older_thinking = true}, edits, "high", written);
    return edits.apply() + written.changes;
  };
  EXPECT_EQ(body_with(R"({"max_tokens":2000})"),
            R"({"max_tokens":2000,"thinking":{"type":"enabled","budget_tokens":1999}})"
            "thinking_budget");
  EXPECT_EQ(body_with(R"({"max_tokens":1024})"), R"({"max_tokens":1024}drop_effort)");
}

TEST(ModelQuirks, ARefusedLevelGivesWayToOneThatTheErrorLists) {
  const auto quirks = after_refusal(
      "Unsupported value: 'max' is not supported with the 'x' model. Supported values are: 'none', "
      "'low', 'medium', and 'high'.",
      {.effort = "max"});
  EXPECT_EQ(nearest_effort(quirks.value(), "max"), "high");
  EXPECT_EQ(nearest_effort(quirks.value(), "none"), "none");
}

TEST(ModelQuirks, ARefusalSwitchesBetweenAnEffortAndABudget) {
  const auto older = after_refusal("adaptive thinking is not supported on this model",
                                   {.effort = "low"}, Api::anthropic);
  EXPECT_TRUE(older.value().older_thinking);
  const auto newer = after_refusal(
      R"("thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive".)",
      {.effort = "low", .budget = true}, Api::anthropic, older.value());
  EXPECT_FALSE(newer.value().older_thinking);
  EXPECT_TRUE(after_refusal("Thinking level is not supported for this model.", {.effort = "low"},
                            Api::gemini)
                  .value()
                  .older_thinking);
}

TEST(ModelQuirks, SamplingThatIsRefusedWhileThinkingIsKeptOtherwise) {
  const auto quirks = after_refusal(
      "`temperature` may only be set to 1 when thinking is enabled or in adaptive mode",
      {.effort = "low", .sampling = sampling_bit("temperature")}, Api::anthropic);
  EXPECT_FALSE(takes_sampling(quirks.value(), "temperature", true));
  EXPECT_TRUE(takes_sampling(quirks.value(), "temperature", false));
  EXPECT_FALSE(quirks.value().older_thinking);
}

TEST(ModelQuirks, NothingIsLearntFromARangeOrFromWhatTheClientWrote) {
  const Written all{.effort = "low", .cap = true, .stream_options = true, .sampling = 0xFF};
  EXPECT_FALSE(after_refusal("temperature must be between 0 and 2", all));
  EXPECT_FALSE(after_refusal("max_tokens is too large: this model supports at most 4096", all));
  EXPECT_FALSE(after_refusal("Unsupported parameter: 'logit_bias'", all));
  EXPECT_FALSE(after_refusal("Unsupported parameter: 'max_tokens'", {}));
}

TEST(ModelQuirks, AValidatorsErrorIsReadByItsPlaceAndNotByTheInputThatItQuotes) {
  const auto quirks =
      corrected_quirks({}, Api::openai_chat, {.stream_options = true, .past_reasoning = true},
                       R"({"detail":[{"loc":["body","messages",1,"reasoning_content"],)"
                       R"("msg":"Extra inputs are not permitted","input":"stream_options"}]})");
  EXPECT_FALSE(quirks.value().past_reasoning);
  EXPECT_TRUE(quirks.value().include_usage);
}

}  // namespace
}  // namespace tokenpace::llm
