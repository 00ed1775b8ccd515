// Tests of reading and writing OpenAI's chat API and Anthropic's.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "llm/dialect/dialect.h"
#include "llm/dialect/signatures.h"
#include "llm/translate/reply.h"
#include "llm/translate/request.h"

namespace tokenpace::translate::chat_and_anthropic {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr Api chat = Api::openai_chat;
constexpr Api claude = Api::anthropic;

// The body, or else the refusal.
std::string request(Api from, std::string_view members, llm::Destination to = {}) {
  to.api = from == chat ? claude : chat;
  const std::string body =
      fmt::format(R"({{"messages":[{{"role":"user","content":"hi"}}],{}}})", members);
  const Translated made = translate_request(from, scan_object(body), to);
  EXPECT_TRUE(!made.refused.empty() || JsonParser().parse(made.body)) << made.body;
  return made.refused.empty() ? made.body : "refused: " + made.refused;
}

// What each event made the client receive, and then what the end did.
std::vector<std::string> reply(Api from, const std::vector<std::string>& events,
                               llm::Envelope envelope = {.stream = true}, ToolChanges names = {}) {
  ReplyTranslator translator(from, from == chat ? claude : chat, std::move(envelope),
                             std::move(names));
  std::vector<std::string> sent;
  for (const std::string& event : events) translator.read(event, {}, sent.emplace_back());
  translator.end({}, {}, sent.emplace_back());
  return sent;
}

std::string delta(std::string_view members) {
  return fmt::format(R"({{"choices":[{{"delta":{{{}}}}}]}})", members);
}

std::string call_delta(int index, std::string_view id, std::string_view arguments) {
  return delta(fmt::format(
      R"("tool_calls":[{{"index":{},"id":"{}","function":{{"name":"f","arguments":"{}"}}}}])",
      index, id, arguments));
}

std::pair<llm::ReplyFacts, std::string> decoded(Api api, const std::vector<std::string>& events) {
  llm::ReplyFacts facts;
  std::string text;
  JsonParser parser;
  for (const std::string& event : events) {
    llm::Delta piece;
    llm::dialect_of(api).read(parser.parse(event), facts, piece);
    text += piece.text;
  }
  return {facts, text};
}

std::string cleaned(Api api, const std::string& body, bool hosted) {
  return llm::dialect_of(api)
      .client.without_foreign_reasoning(scan_object(body), hosted)
      .value_or("unchanged");
}

TEST(ChatAndAnthropic, HalfACallFailsTheReplyUnlessTheCapCutIt) {
  for (const bool stream : {true, false}) {
    for (const auto& [reason, fails] : {std::pair{"tool_calls", true}, {"length", false}}) {
      const llm::ReplyFacts facts{.finish_reason = reason};
      ReplyTranslator translator(chat, claude, {.stream = stream});
      std::string out;
      translator.read(call_delta(0, "c", R"({\"path\":\"/a\",\"text\":\"hel)"), facts, out);
      translator.end(facts, {}, out);
      EXPECT_EQ(translator.failure(facts).has_value(), fails);
      EXPECT_EQ(contains(out, R"("stop_reason":"max_tokens")"), !fails);
      EXPECT_FALSE(contains(out, R"("stop_reason":"tool_use")"));
    }
  }
}

TEST(ChatAndAnthropic, ARefusalIsNoOrdinaryAnswer) {
  EXPECT_THAT(reply(chat, {delta(R"("refusal":"No.")")}).back(),
              HasSubstr(R"("stop_reason":"refusal")"));
}

TEST(ChatAndAnthropic, AnEmptyLastMessageDoesNotMakeTheModelContinueItsOwn) {
  EXPECT_EQ(request(chat, R"("messages":[{"role":"assistant","content":"a"},)"
                          R"({"role":"user","content":""}])"),
            "refused: a last message with empty content");
}

TEST(ChatAndAnthropic, ClaudeBehindAProxyIsSentNoUnsignedThinking) {
  const std::string rest = R"(","messages":[{"role":"assistant","content":[)"
                           R"({"type":"thinking","thinking":"t","signature":""},)"
                           R"({"type":"text","text":"a"}]}]})";
  EXPECT_EQ(cleaned(claude, R"({"model":"qwen)" + rest, false), "unchanged");
  EXPECT_THAT(cleaned(claude, R"({"model":"claude-sonnet-4-5)" + rest, false),
              HasSubstr(R"([{"type":"text","text":"a"}])"));
}

TEST(ChatAndAnthropic, AMessageBesideAnEmptyDeltaIsReadOnce) {
  const std::string whole =
      R"({"id":"1","choices":[{"delta":{"content":""},"message":{"content":"ab"}}]})";
  const std::vector<std::string> stream{
      R"({"id":"1","choices":[{"message":{"content":"a"},"delta":{"content":"a"}}]})",
      R"({"id":"1","choices":[{"message":{"content":"ab"},"delta":{"content":"b"}}]})", whole};
  for (const auto& events : {std::vector{whole}, stream}) {
    EXPECT_THAT(reply(chat, events, {}).back(), HasSubstr(R"([{"type":"text","text":"ab"}])"));
    EXPECT_EQ(decoded(chat, events).second, "ab");
  }
}

TEST(ChatAndAnthropic, AFailedEndingIsAnErrorEvenWithoutTranslation) {
  const auto error_at = [](std::string_view reason) {
    return decoded(chat, {fmt::format(R"({{"choices":[{{"finish_reason":"{}"}}]}})", reason)})
        .first.error;
  };
  for (const char* reason : {"insufficient_system_resource", "network_error",
                             "function_call_filter: MALFORMED_FUNCTION_CALL"})
    EXPECT_THAT(error_at(reason).value_or(""), HasSubstr(reason));
  EXPECT_FALSE(error_at("model_context_window_exceeded"));
  EXPECT_TRUE(decoded(claude, {R"({"type":"message","stop_reason":"schema_enforcement_failed"})"})
                  .first.error);
}

TEST(ChatAndAnthropic, ChatRequestsReachAnthropic) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {R"("tools":[{"function":{"name":"f","parameters":{"properties":{"a":{}}}}}])",
       R"("input_schema":{"properties":{"a":{}},"type":"object"})"},
      {R"("functions":[{"name":"f"}],"function_call":{"name":"f"})",
       R"("tool_choice":{"type":"tool","name":"f","disable_parallel_tool_use":true})"},
      {R"("messages":[{"role":"assistant","function_call":{"name":"f","arguments":"{}"}},)"
       R"({"role":"function","name":"f","content":"r"}])",
       R"("id":"call_1","name":"f","input":{}}]},{"role":"user","content":[)"
       R"({"type":"tool_result","tool_use_id":"call_1")"},
      {R"("tools":[{"function":{"name":"f"}},{"type":"custom","custom":{"name":"g"}}],)"
       R"("tool_choice":{"type":"allowed_tools","allowed_tools":{"mode":"required",)"
       R"("tools":[{"type":"custom","custom":{"name":"g"}}]}})",
       R"("tools":[{"name":"g")"},
      {R"("web_search_options":{})", R"(refused: the tool "web_search")"},
      {R"("messages":[{"role":"assistant","content":"{","prefix":true}])", R"("text":"{")"},
      {R"("messages":[{"role":"user","name":"Ann","content":"x"}])", R"("text":"Ann:")"},
      {R"("messages":[{"role":"user","content":[{"type":"file","file":)"
       R"({"filename":"a.txt","file_data":"data:text/plain;base64,aGk="}}]}])",
       R"({"type":"text","media_type":"text/plain","data":"hi"},"title":"a.txt")"},
      {R"("enable_thinking":true,"reasoning_format":"parsed")", R"({"type":"adaptive"},"stream")"},
      {R"("chat_template_kwargs":{"enable_thinking":false})", R"({"type":"disabled"})"},
      {R"("reasoning":{"effort":"high"})", R"({"effort":"high"})"},
      {R"("thinking":{"type":"enabled","budget_tokens":3000})", R"({"effort":"medium"})"},
      {R"("response_format":{"type":"json_object"})", "Answer with one JSON object"},
      {R"("min_p":0.1)", "refused: min_p"}};
  for (const auto& [members, wanted] : cases)
    EXPECT_THAT(request(chat, members), HasSubstr(wanted));
}

TEST(ChatAndAnthropic, ALooseSchemaIsClosedForAnthropicOrElseAskedForInWords) {
  const auto sent = [](std::string_view schema) {
    return request(chat, fmt::format(R"("response_format":{{"type":"json_schema",)"
                                     R"("json_schema":{{"name":"a","schema":{}}}}})",
                                     schema));
  };
  EXPECT_THAT(sent(R"({"properties":{"minimum":{"items":{"properties":{"n":{"minimum":1}}}}}})"),
              HasSubstr(R"j({"properties":{"minimum":{"items":{"properties":{"n":{"description":)j"
                        R"j("(minimum: 1)"}},"additionalProperties":false}}},)j"
                        R"("additionalProperties":false})"));
  EXPECT_THAT(sent(R"({"type":"object","additionalProperties":{"type":"string"}})"),
              AllOf(HasSubstr("must match this schema"), Not(HasSubstr("output_config"))));
}

TEST(ChatAndAnthropic, ASchemaIsCalledStrictOnlyWhereOpenAiWouldTakeIt) {
  const auto sent = [](std::string_view required) {
    return request(claude, fmt::format(R"("output_config":{{"format":{{"schema":{{"type":"object",)"
                                       R"("properties":{{"a":{{}}}},"required":[{}],)"
                                       R"("additionalProperties":false}}}}}})",
                                       required));
  };
  EXPECT_THAT(sent(R"("a")"), HasSubstr(R"("strict":true)"));
  EXPECT_THAT(sent(""), HasSubstr(R"("strict":false)"));
}

TEST(ChatAndAnthropic, ACodingAgentsRequestReachesAChatEngine) {
  const std::string body = request(claude, R"(
    "system":[{"type":"text","text":"x-anthropic-billing-header: cch=1;"},{"type":"text","text":"s"}],
    "context_management":{"edits":[{"type":"clear_thinking_20251015"}]},
    "thinking":{"type":"between_tools"},"max_tokens":0,
    "tools":[{"name":"f","defer_loading":true},{"name":"gone"},{"type":"tool_search_tool_regex"}],
    "messages":[{"role":"user","content":"a"},
      {"role":"system","content":"stale","clear_at":"next_user_message"},
      {"role":"assistant","content":[{"type":"redacted_thinking","data":"secret"},
        {"type":"tool_use","id":"c","name":"f","input":{}}]},
      {"role":"user","content":[{"type":"tool_result","tool_use_id":"c","is_error":true,
        "content":[{"type":"tool_reference","tool_name":"f"}]}]},
      {"role":"system","content":[{"type":"text","text":"late"},
        {"type":"tool_removal","tool":{"type":"tool_reference","name":"gone"}}]}])");
  EXPECT_THAT(body, AllOf(HasSubstr(R"([{"role":"system","content":"s"},{"role":"user")"),
                          HasSubstr(R"("Error: The tool f is ready to be called.")"),
                          HasSubstr(R"("content":"<system>\nlate\n</system>"}])"),
                          HasSubstr(R"("tools":[{"type":"function","function":{"name":"f"}}])"),
                          HasSubstr(R"("reasoning_effort":"none")"), HasSubstr(R"(_tokens":1,)"),
                          Not(HasSubstr("stale")), Not(HasSubstr("secret"))));
}

TEST(ChatAndAnthropic, ASummaryReplacesWhatCameBeforeIt) {
  EXPECT_THAT(request(claude, R"("messages":[{"role":"user","content":"old"},{"role":"assistant",
      "content":[{"type":"compaction","content":"sum"}]},{"role":"user","content":"new"}])"),
              HasSubstr(R"("messages":[{"role":"user","content":"sum\n\nnew"}])"));
}

TEST(ChatAndAnthropic, TheBillingHeaderIsNoPartOfAPrefix) {
  const auto blocks = llm::blocks_of(
      claude, scan_object(R"({"system":[{"type":"text","text":"x-anthropic-billing-header: 1"},)"
                          R"({"type":"text","text":"s"}]})"));
  ASSERT_EQ(blocks.size(), 1U);
  EXPECT_TRUE(blocks[0].value.is("s"));
}

TEST(ChatAndAnthropic, EachServerIsAskedToContinueAMessageInItsOwnWay) {
  const char* members = R"("messages":[{"role":"assistant","content":"{"}])";
  EXPECT_THAT(request(claude, members), HasSubstr(R"("continue_final_message":true)"));
  EXPECT_THAT(request(claude, members, {.provider = "mistral", .hosted = true}),
              HasSubstr(R"("prefix":true)"));
  EXPECT_THAT(request(claude, members, {.provider = "openai", .hosted = true}),
              HasSubstr("refused: a final assistant message"));
}

TEST(ChatAndAnthropic, ThinkingOnABudgetStaysOffInALoopThatBeganWithoutIt) {
  const auto sent = [](std::string_view blocks) {
    return request(chat,
                   fmt::format(R"("reasoning_effort":"low","messages":[{{"role":"assistant",)"
                               R"("thinking_blocks":[{}],"tool_calls":[{{"id":"c","function":)"
                               R"({{"name":"f"}}}}]}},{{"role":"tool","tool_call_id":"c"}}])",
                               blocks),
                   {.model = "claude-haiku-4-5", .quirks = {.older_thinking = true}});
  };
  EXPECT_THAT(sent(""), Not(HasSubstr("budget_tokens")));
  EXPECT_THAT(sent(R"({"thinking":"t","signature":"s"})"), HasSubstr("budget_tokens"));
}

TEST(ChatAndAnthropic, AParallelCallStreamsOnceTheOneBeforeItIsWhole) {
  const auto sent = reply(chat, {call_delta(0, "a", R"({\"x\":\"})"), call_delta(1, "b", "{"),
                                 call_delta(0, "", R"(\"})"), call_delta(0, "", " "),
                                 call_delta(1, "", "}"), call_delta(2, "c", "{")});
  EXPECT_EQ(sent[1], "");
  EXPECT_THAT(sent[2], HasSubstr(R"("index":1,"content_block":{"type":"tool_use","id":"b")"));
  EXPECT_EQ(sent[3], "");
  EXPECT_THAT(sent[4], HasSubstr(R"("index":1,"delta":{"type":"input_json_delta")"));
  EXPECT_THAT(sent[5], HasSubstr(R"("index":2,"content_block":{"type":"tool_use","id":"c")"));
}

TEST(ChatAndAnthropic, ASignatureEndsItsBlock) {
  const std::vector events{delta(R"("reasoning":"t")"), delta(R"("content":"a")")};
  const std::string signature = fmt::format(R"("signature":"{}")", llm::wrapped({chat}));
  EXPECT_THAT(reply(chat, events)[1], HasSubstr(R"("index":0,"delta":{"type":"signature_delta",)" +
                                                signature + "}}\n\nevent: content_block_stop"));
  EXPECT_THAT(reply(chat, events, {}).back(), HasSubstr(R"("thinking":"t",)" + signature));
}

TEST(ChatAndAnthropic, ACallComesBackInTheFormThatItsToolWasOffered) {
  const std::vector<std::string> events{
      R"({"content":[{"type":"tool_use","id":"c","name":"f","input":{"input":"x"}}]})"};
  const Translated asked = translate_request(
      chat, scan_object(R"({"tools":[{"type":"custom","custom":{"name":"f"}}]})"), {.api = claude});
  EXPECT_THAT(reply(claude, events, {}, asked.tool_changes).back(),
              HasSubstr(R"({"type":"custom","id":"c","custom":{"name":"f","input":"x"}})"));
  for (const bool stream : {true, false}) {
    const auto sent = reply(claude, events, {.stream = stream, .echoes = R"({"functions":[{}]})"});
    EXPECT_THAT(sent[0] + sent[1], AllOf(HasSubstr(R"("function_call":{"name":"f")"),
                                         HasSubstr(R"("finish_reason":"function_call")")));
  }
}

TEST(ChatAndAnthropic, AnthropicIsRelayedOnlyTheThinkingThatItSigned) {
  const auto body = [](std::string_view signature) {
    return fmt::format(
        R"({{"thinking":{{"type":"enabled","budget_tokens":1024}},"messages":[)"
        R"({{"role":"assistant","content":[{{"type": "thinking","thinking":"t"{}}},)"
        R"({{"type":"tool_use"}}]}},{{"role":"user","content":[{{"type":"tool_result"}}]}}]}})",
        signature);
  };
  const std::string wrapped = body(fmt::format(R"(,"signature": "{}")", llm::wrapped({chat})));
  EXPECT_EQ(cleaned(claude, body(R"(,"signature":"theirs")"), true), "unchanged");
  EXPECT_EQ(cleaned(claude, body(R"(,"signature":"")"), false), "unchanged");
  EXPECT_THAT(cleaned(claude, wrapped, false),
              AllOf(HasSubstr(R"("content":[{"type":"tool_use"}])"), HasSubstr("enabled")));
  for (const std::string& foreign : {wrapped, body(R"(,"signature":"")"), body("")})
    EXPECT_THAT(cleaned(claude, foreign, true),
                AllOf(HasSubstr(R"("content":[{"type":"tool_use"}])"), HasSubstr("disabled")));
}

TEST(ChatAndAnthropic, AProviderIsRelayedNoOtherModelsSignatures) {
  const auto body = [](std::string_view model) {
    return fmt::format(
        R"({{"model":"{}","messages":[{{"tool_calls":[{{"id":"c","extra_content":{{"google":{{}}}}}}],)"
        R"("reasoning_content":"t"}}]}})",
        model);
  };
  EXPECT_EQ(cleaned(chat, body("gpt"), true),
            R"({"model":"gpt","messages":[{"tool_calls":[{"id":"c"}]}]})");
  EXPECT_EQ(cleaned(chat, body("gpt"), false), "unchanged");
  EXPECT_EQ(cleaned(chat, body("gemini-3-pro"), true), "unchanged");
  EXPECT_EQ(cleaned(chat, R"({"messages":[{"thinking_blocks":[{}],"content":"a"}]})", true),
            R"({"messages":[{"content":"a"}]})");
}

}  // namespace
}  // namespace tokenpace::translate::chat_and_anthropic
