// Tests of translating requests and replies between APIs.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "llm/translate/reply.h"
#include "llm/translate/request.h"

namespace tokenpace::translate {
namespace {

using testing::HasSubstr;

Translated sent(Api from, Api to, std::string_view members, const char* model = "m") {
  const std::string body =
      fmt::format(R"({{"messages":[{{"role":"user","content":"hi"}}],{}}})", members);
  return translate_request(from, scan_object(body), {.api = to, .model = model});
}

std::string streamed(Api from, Api to, std::initializer_list<std::string_view> events) {
  ReplyTranslator translator(from, to, {.stream = true});
  std::string out;
  for (const std::string_view event : events) translator.read(event, {}, out);
  translator.end({}, {}, out);
  return out;
}

TEST(Translation, RefusesByName) {
  const std::vector<std::tuple<Api, Api, const char*, const char*>> cases{
      {Api::openai_chat, Api::anthropic, R"("n":2)", "n 2"},
      {Api::openai_chat, Api::anthropic, R"("":1)", R"("")"},
      {Api::openai_chat, Api::anthropic, R"("seed":1)", "seed"},
      {Api::openai_chat, Api::anthropic, R"("temperature":1.5)", "a temperature above 1"},
      {Api::openai_chat, Api::gemini, R"("logprobs":true)", "logprobs"},
      {Api::openai_chat, Api::gemini, R"("audio":{"voice":"a"})", "audio"},
      {Api::openai_chat, Api::gemini,
       R"("messages":[{"role":"user","content":[{"type":"smell"}]}])",
       R"(messages[].content[].type "smell")"},
      {Api::anthropic, Api::openai_chat, R"("tools":[{"type":"web_search_1"}])",
       R"(the tool "web_search_1", which another provider runs,)"},
      {Api::anthropic, Api::gemini, R"("mcp_servers":[1])", "mcp_servers"}};
  for (const auto& [from, to, members, name] : cases)
    EXPECT_EQ(sent(from, to, members).refused, name);
}

TEST(Translation, LetsThroughWhatAsksForNothing) {
  EXPECT_EQ(
      sent(Api::openai_chat, Api::anthropic,
           R"("n":1,"logit_bias":null,"tools":[],"presence_penalty":0,"store":false)")
          .body,
      R"({"model":"m","messages":[{"role":"user","content":[{"type":"text","text":"hi"}]}],"max_tokens":8192,"stream":false})");
}

TEST(Translation, KeepsASchemasOrderAndItsLargeNumbers) {
  const std::string schema =
      R"({"type":"object","properties":{"z":{"maximum":18446744073709551617},"a":{}}})";
  const std::string tools =
      R"("tools":[{"type":"function","function":{"name":"f","parameters":)" + schema + "}}]";
  for (const Api to : {Api::anthropic, Api::gemini})
    EXPECT_THAT(sent(Api::openai_chat, to, tools).body, HasSubstr(schema));
}

TEST(Translation, AsksEachModelToReasonInItsOwnWay) {
  const char* low = R"("reasoning_effort":"low")";
  EXPECT_THAT(sent(Api::openai_chat, Api::anthropic, low, "claude-haiku-4-5").body,
              HasSubstr(R"("budget_tokens":1024)"));
  EXPECT_THAT(sent(Api::openai_chat, Api::anthropic, low, "claude-opus-4-7").body,
              HasSubstr(R"({"effort":"low"})"));
  EXPECT_THAT(sent(Api::openai_chat, Api::gemini, low, "gemini-3-pro").body,
              HasSubstr(R"("thinkingLevel":"LOW")"));
}

TEST(Translation, CountsParallelCallsFromZeroWhateverTheirBlocks) {
  const std::string out = streamed(
      Api::anthropic, Api::openai_chat,
      {R"({"type":"content_block_start","index":0,"content_block":{"type":"text","text":"a"}})",
       R"({"type":"content_block_start","index":1,"content_block":{"type":"server_tool_use","name":"theirs"}})",
       R"({"type":"content_block_delta","index":1,"delta":{"partial_json":"hidden"}})",
       R"({"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"x","name":"f","input":{}}})",
       R"({"type":"content_block_stop","index":2})",
       R"({"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"y","name":"g","input":{}}})"});
  EXPECT_THAT(out, HasSubstr(R"({"index":0,"type":"function","id":"x")"));
  EXPECT_THAT(out, HasSubstr(R"({"index":0,"function":{"arguments":"{}"}})"));
  EXPECT_THAT(out, HasSubstr(R"({"index":1,"type":"function","id":"y")"));
  EXPECT_THAT(out, testing::Not(HasSubstr("hidden")));
}

TEST(Translation, SignedThinkingGoesOutAndComesBack) {
  const std::string blocks = R"([{"type":"thinking","thinking":"ab","signature":"s"}])";
  EXPECT_THAT(streamed(Api::anthropic, Api::openai_chat,
                       {R"({"type":"content_block_delta","delta":{"thinking":"a"}})",
                        R"({"type":"content_block_delta","delta":{"thinking":"b"}})",
                        R"({"type":"content_block_delta","delta":{"signature":"s"}})"}),
              HasSubstr(R"("thinking_blocks":)" + blocks));
  EXPECT_THAT(sent(Api::openai_chat, Api::anthropic,
                   R"("messages":[{"role":"assistant","thinking_blocks":)" + blocks + "}]")
                  .body,
              HasSubstr(R"("content":)" + blocks));
}

std::string whole_for_anthropic(std::string_view calls) {
  ReplyTranslator translator(Api::openai_chat, Api::anthropic, {});
  std::string out;
  translator.read(fmt::format(R"({{"choices":[{{"message":{{"tool_calls":[{}]}}}}]}})", calls), {},
                  out);
  translator.end({}, {}, out);
  return out;
}

std::string call_with(std::string_view arguments) {
  return fmt::format(R"({{"id":"c","function":{{"name":"f","arguments":"{}"}}}})", arguments);
}

TEST(Translation, ArgumentsWithABrokenStringNeverBreakTheBodyRoundThem) {
  const auto refusal = [](std::string_view arguments) {
    const std::string members = fmt::format(
        R"("messages":[{{"role":"assistant","tool_calls":[{}]}}])", call_with(arguments));
    return sent(Api::openai_chat, Api::anthropic, members).refused;
  };
  const char* sound = R"({\n\"a\":\"\\\"\\n\\u00e9\\\\\"})";
  EXPECT_EQ(refusal(sound), "");
  EXPECT_THAT(whole_for_anthropic(call_with(sound)), HasSubstr(R"("a":"\"\n\u00e9\\"})"));
  for (const char* broken : {R"({\"a\":\"\n\"})", R"({\"a\":\"\\d\"})", R"({\"a\":\"\\u00e\"})"}) {
    EXPECT_THAT(refusal(broken), HasSubstr("not a JSON object")) << broken;
    EXPECT_EQ(whole_for_anthropic(call_with(broken)), "") << broken;
  }
}

TEST(Translation, EachCallOfAWholeReplyStandsAloneWhateverItsId) {
  const std::string out =
      whole_for_anthropic(call_with(R"({\"a\":1})") + "," + call_with(R"({\"b\":2})"));
  EXPECT_THAT(out, HasSubstr(R"("input":{"a":1})"));
  EXPECT_THAT(out, HasSubstr(R"("input":{"b":2})"));
}

}  // namespace
}  // namespace tokenpace::translate
