// Tests of translating to and from OpenAI's Responses API.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "llm/dialect/dialect.h"
#include "llm/dialect/signatures.h"
#include "support/translation.h"

namespace tokenpace::llm::openai_responses {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using translate::Translated;
using Events = std::vector<std::string>;

constexpr Api responses = Api::openai_responses;

Translated from_client(std::string_view members, const Destination& to = {}) {
  return translate::translate_request(
      responses, scan_object(fmt::format(R"({{"input":"hi",{}}})", members)), to);
}

Translated to_target(std::string_view members, Destination to = {}, Api from = Api::openai_chat) {
  to.api = responses;
  const std::string body =
      fmt::format(R"({{"messages":[{{"role":"user","content":"hi"}}],{}}})", members);
  return translate::translate_request(from, scan_object(body), to);
}

std::string chunk(std::string_view delta, std::string_view finish = "") {
  return fmt::format(R"({{"choices":[{{"delta":{{{}}},"finish_reason":"{}"}}]}})", delta, finish);
}

std::string call_chunk(int index, std::string_view name, std::string_view arguments) {
  return chunk(fmt::format(
      R"("tool_calls":[{{"index":{0},"id":"c{0}","function":{{"name":"{1}","arguments":"{2}"}}}}])",
      index, name, arguments));
}

Events for_client(const Events& events, translate::ToolChanges names = {},
                  Api from = Api::openai_chat) {
  return test::translated_reply(from, responses, {.stream = true}, events, std::move(names));
}

JsonSpan response_in(const Events& events) { return JsonSpan(events.back())["response"]; }

// Each event's type, less "response.", and the index of its item.
std::vector<std::string> outline(const Events& events) {
  std::vector<std::string> lines;
  for (const std::string& text : events) {
    const JsonSpan event(text);
    lines.push_back(
        fmt::format("{}{}", event["type"].text().substr(9), event["output_index"].raw()));
  }
  return lines;
}

TEST(ResponsesClient, SendsACodingAgentsTurnToAChatTarget) {
  const Translated made = from_client(R"("instructions":"A","input":[
    {"type":"additional_tools","role":"developer","tools":[
      {"type":"namespace","name":"functions","tools":[{"type":"custom","name":"patch"}]},
      {"type":"namespace","name":"goals","tools":[{"type":"function","name":"get"}]}]},
    {"role":"developer","content":[{"type":"input_text","text":"B"}]},
    {"type":"message","id":"msg_1","role":"user","content":"Go"},
    {"type":"reasoning","summary":[{"type":"summary_text","text":"Hm"}],"content":null},
    {"role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"On it"}]},
    {"type":"custom_tool_call","call_id":"a","name":"patch","input":"+x\n"},
    {"type":"function_call","call_id":"b","namespace":"goals","name":"get","arguments":""},
    {"type":"custom_tool_call_output","call_id":"a","output":"Done"},
    {"type":"function_call_output","call_id":"b","output":[{"type":"input_text","text":"None"}]}],
    "reasoning":{"effort":"low","summary":"auto","context":"all_turns"},"store":false,
    "include":["reasoning.encrypted_content"],"client_metadata":{"turn_id":"t"})");
  ASSERT_EQ(made.refused, "");
  for (const char* expected :
       {R"({"role":"system","content":"A\n\nB"},{"role":"user","content":"Go"})",
        R"("content":"On it")", R"("reasoning_content":"Hm")",
        R"({"name":"patch","arguments":"{\"input\":\"+x\\n\"}"})",
        R"({"name":"goals__get","arguments":"{}"})", R"("tool_call_id":"a","content":"Done")",
        R"("tool_call_id":"b","content":"None")", R"("reasoning_effort":"low")"})
    EXPECT_THAT(made.body, HasSubstr(expected));
}

TEST(ResponsesClient, SendsImagesAndFilesInAResult) {
  const std::string body =
      from_client(R"("input":[{"type":"function_call_output","call_id":"a","output":[
        {"type":"input_image","image_url":"data:image/png;base64,AA","detail":"auto"},
        {"type":"input_file","file_data":"BB"},{"type":"input_file","file_url":"https://a.test/c"}]}])",
                  {.api = Api::anthropic})
          .body;
  for (const char* expected :
       {R"("media_type":"image/png","data":"AA")", R"("media_type":"application/pdf","data":"BB")",
        R"("url":"https://a.test/c")"})
    EXPECT_THAT(body, HasSubstr(expected));
}

TEST(ResponsesClient, HasItsVerbosityPutInWordsWhereThereIsNoSetting) {
  const char* low = R"("text":{"verbosity":"low"})";
  EXPECT_THAT(from_client(low).body, HasSubstr(R"("verbosity":"low")"));
  for (const Api api : {Api::anthropic, Api::gemini})
    EXPECT_THAT(from_client(low, {.api = api}).body, HasSubstr("Keep your answers brief."));
}

TEST(ResponsesClient, IsRefusedByName) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {R"("previous_response_id":"r")", "previous_response_id"},
      {R"("input":[{"id":"msg_1"}])", R"(input[].type "item_reference")"},
      {R"("conversation":"c")", "conversation"},
      {R"("prompt":{"id":"p"})", "prompt"},
      {R"("background":true)", "background"},
      {R"("top_logprobs":2)", "top_logprobs 2"},
      {R"("reasoning":{"mode":"pro"})", R"(reasoning.mode "pro")"},
      {R"("include":["message.output_text.logprobs"])",
       R"(include[] "message.output_text.logprobs")"},
      {R"("input":[{"type":"compaction"}])", R"(input[].type "compaction")"},
      {R"("input":[{"role":"user","content":[{"type":"input_image","file_id":"f"}]}])",
       "input[].content[].file_id"},
      {R"("tools":[{"type":"function","name":"f","async":true}])", "tools[].async"},
      {R"("tool_choice":{"type":"mcp"})", R"(tool_choice.type "mcp")"}};
  for (const auto& [members, name] : cases) EXPECT_EQ(from_client(members).refused, name);
  EXPECT_THAT(from_client(cases[0].first).fix, HasSubstr("store_responses"));
}

TEST(ResponsesClient, IsNotRefusedForADefault) {
  EXPECT_EQ(from_client(R"("store":true,"background":false,"top_logprobs":0,"truncation":"auto",
                           "text":{"format":{"type":"text"},"verbosity":"medium"},"prompt":null)")
                .body,
            from_client(R"("stream":false)").body);
}

TEST(ResponsesClient, NeedsDropToolsOnlyForAHostedToolThatCouldMatter) {
  const std::string tools = R"("tools":[{"type":"web_search"},{"type":"function","name":"f"},
                                        {"type":"function","name":"g"}])";
  const char* history = R"("input":[{"type":"web_search_call"},{"role":"user","content":"hi"}])";
  const std::array dropped{std::string("web_search")};
  for (const std::string& members : {tools, std::string(history)}) {
    EXPECT_THAT(from_client(members).fix, HasSubstr(R"(drop_tools = ["web_search"])"));
    EXPECT_EQ(from_client(members, {.dropped_tools = dropped}).refused, "");
  }
  const std::string body = from_client(tools + R"(,"tool_choice":{"type":"allowed_tools",
      "mode":"required","tools":[{"type":"function","name":"g"}]})")
                               .body;
  EXPECT_THAT(body, HasSubstr(R"("name":"g")"));
  EXPECT_THAT(body, HasSubstr(R"("tool_choice":"required")"));
  EXPECT_THAT(body, Not(HasSubstr(R"("name":"f")")));
}

TEST(ResponsesClient, HasHostedToolsOnlyWhereAProviderRunsOne) {
  const auto hosted = [](std::string_view body) {
    return dialect_of(responses).client.has_hosted_tools(scan_object(body));
  };
  EXPECT_FALSE(hosted(R"({"tools":[{"type":"namespace"},{"type":"custom"},{"type":"shell"}]})"));
  EXPECT_TRUE(hosted(R"({"tools":[{"type":"shell","environment":{"type":"container_auto"}}]})"));
  EXPECT_TRUE(hosted(R"({"input":[{"type":"additional_tools","tools":[{"type":"mcp"}]}]})"));
}

TEST(ResponsesClient, GoesOnAfterAModelsBrokenArguments) {
  EXPECT_THAT(from_client(R"("input":[{"type":"function_call","call_id":"a","name":"f",
      "arguments":"{\"a\":"},{"type":"function_call_output","call_id":"a","output":"Bad"}])",
                          {.api = Api::anthropic})
                  .body,
              HasSubstr(R"("input":{"invalid_json":"{\"a\":"})"));
}

TEST(ResponsesClient, GetsEachItemsEventsInOrderAndInterleavedCallsAsTheyCome) {
  const Events events =
      for_client({chunk(R"("reasoning_content":"Hm")"), chunk(R"("content":"Hi")"),
                  call_chunk(0, "f", R"({\"a\":)"), call_chunk(1, "g", ""), call_chunk(0, "", "1}"),
                  chunk("", "tool_calls")});
  EXPECT_THAT(
      outline(events),
      ElementsAre("created", "in_progress", "output_item.added0", "reasoning_summary_part.added0",
                  "reasoning_summary_text.delta0", "reasoning_summary_text.done0",
                  "reasoning_summary_part.done0", "output_item.done0", "output_item.added1",
                  "content_part.added1", "output_text.delta1", "output_text.done1",
                  "content_part.done1", "output_item.done1", "output_item.added2",
                  "function_call_arguments.delta2", "output_item.added3",
                  "function_call_arguments.delta2", "function_call_arguments.delta3",
                  "function_call_arguments.done2", "output_item.done2",
                  "function_call_arguments.done3", "output_item.done3", "completed"));
  std::int64_t number = 0;
  for (const std::string& event : events)
    EXPECT_EQ(JsonSpan(event)["sequence_number"].count(), number++);
  const std::vector<JsonSpan> items = response_in(events)["output"].items();
  EXPECT_EQ(items.at(2)["arguments"].text(), R"({"a":1})");
  EXPECT_EQ(items.at(3)["arguments"].text(), "{}");
}

TEST(ResponsesClient, GetsItsOwnKindsOfCallBack) {
  const Translated made = from_client(R"("tools":[{"type":"apply_patch"},
      {"type":"namespace","name":"n","tools":[{"type":"custom","name":"run"}]}])");
  const Events events =
      for_client({call_chunk(0, "n__run", R"({\"input\":\"a\\n\"})"),
                  call_chunk(1, "built_in__apply_patch", R"({\n\"path\":\"p\"})")},
                 made.tool_changes);
  const JsonSpan output = response_in(events)["output"];
  EXPECT_THAT(output.raw(), HasSubstr(R"("name":"run","namespace":"n","input":"a\n")"));
  EXPECT_EQ(output.items().at(0)["type"].text(), "custom_tool_call");
  EXPECT_EQ(output.items().at(1)["type"].text(), "apply_patch_call");
  EXPECT_EQ(output.items().at(1)["operation"]["path"].text(), "p");
  EXPECT_THAT(from_client(fmt::format(R"("input":[{},{{"type":"apply_patch_call_output",
                                          "call_id":"c1","status":"failed","output":"No"}}])",
                                      output.items().at(1).raw()))
                  .body,
              testing::AllOf(HasSubstr("built_in__apply_patch"), HasSubstr("Error: No")));
}

TEST(ResponsesClient, CanCallTheToolsThatItsOwnSearchLoads) {
  const std::string found = R"({"type":"tool_search_output","call_id":"a","execution":"client",
                                "tools":[{"type":"function","name":"f","defer_loading":true}]})";
  const Translated made = from_client(fmt::format(R"("input":[{0},{0}])", found));
  ASSERT_EQ(JsonSpan(made.body)["tools"].items().size(), 1U) << made.refused;
  EXPECT_THAT(made.body, HasSubstr(R"("tool_call_id":"a")"));
}

TEST(ResponsesClient, GetsAWholeReplyWithItsUsageEchoesAndAFreshId) {
  const auto whole = [](std::string_view usage) {
    return test::translated_reply(
               Api::openai_chat, responses, {.echoes = R"({"tool_choice":"none"})"},
               {fmt::format(R"({{"id":"x","choices":[{{"message":{{"content":"Hi"}}}}]{}}})",
                            usage)})
        .at(0);
  };
  const std::string text = whole(R"(,"usage":{"prompt_tokens":9,"completion_tokens":3,
      "prompt_tokens_details":{"cached_tokens":4},"completion_tokens_details":{"reasoning_tokens":1}})");
  const JsonSpan reply(text);
  EXPECT_EQ(
      reply["usage"].raw(),
      R"({"input_tokens":9,"input_tokens_details":{"cached_tokens":4,"cache_write_tokens":0},)"
      R"("output_tokens":3,"output_tokens_details":{"reasoning_tokens":1},"total_tokens":12})");
  EXPECT_EQ(reply["tool_choice"].text(), "none");
  EXPECT_EQ(reply["tools"].raw(), "[]");
  EXPECT_THAT(reply["id"].text(), testing::MatchesRegex("resp_tokenpace_[0-9a-f]{32}"));
  EXPECT_THAT(first_of(reply["output"])["id"].text(), StartsWith("msg_tokenpace_"));
  const std::string other = whole("");
  EXPECT_NE(JsonSpan(other)["id"].text(), reply["id"].text());
  EXPECT_EQ(JsonSpan(other)["usage"].raw(), "null");
}

TEST(ResponsesClient, IsToldThatAReplyWasCutShort) {
  for (const auto& [finish, reason] :
       {std::pair{"length", "max_output_tokens"}, std::pair{"content_filter", "content_filter"}}) {
    const Events events =
        for_client({call_chunk(0, "f", "{}"), call_chunk(1, "f", "{"), chunk("", finish)});
    EXPECT_EQ(outline(events).back(), "incomplete");
    EXPECT_EQ(response_in(events)["incomplete_details"]["reason"].text(), reason);
    EXPECT_EQ(response_in(events)["output"].items().at(0)["status"].text(), "completed");
    EXPECT_EQ(response_in(events)["output"].items().at(1)["status"].text(), "incomplete");
  }
}

TEST(ResponsesClient, IsToldOfABrokenStreamInBothWays) {
  const Events events = test::events_in(responses, error_event(responses, {502, "gone", "Cut"}));
  ASSERT_EQ(events.size(), 2U);
  EXPECT_EQ(JsonSpan(events[0])["error"]["message"].text(), "Cut");
  EXPECT_EQ(response_in(events)["error"]["message"].text(), "Cut");
  EXPECT_LT(JsonSpan(events[0])["sequence_number"].number().value(),
            JsonSpan(events[1])["sequence_number"].number().value());
}

TEST(ResponsesClient, ReturnsSignedReasoningToItsMakerAndKeepsItFromOpenAi) {
  const Events events = for_client(
      {R"({"type":"message","content":[{"type":"thinking","thinking":"Hm","signature":"s"},)"
       R"({"type":"redacted_thinking","data":"r"},{"type":"text","text":"Hi"}]})"},
      {}, Api::anthropic);
  const std::string input = fmt::format(R"("input":{})", response_in(events)["output"].raw());
  EXPECT_THAT(from_client(input, {.api = Api::anthropic}).body,
              HasSubstr(R"([{"type":"thinking","thinking":"Hm","signature":"s"},)"
                        R"({"type":"redacted_thinking","data":"r"},{"type":"text","text":"Hi"}])"));

  const auto cleaned = [](const std::string& members) {
    return dialect_of(responses).client.without_foreign_reasoning(scan_object("{" + members + "}"),
                                                                  true);
  };
  EXPECT_EQ(cleaned(input),
            R"({"input":[{"type":"message","status":"completed","role":"assistant","content":)"
            R"([{"type":"output_text","text":"Hi","annotations":[],"logprobs":[]}]}]})");
  EXPECT_EQ(cleaned(fmt::format(R"("input":[{{"type":"reasoning","encrypted_content":"{}"}}])",
                                wrapped({Api::gemini}))),
            R"({"input":[]})");
  EXPECT_EQ(cleaned(R"("input":[{"type":"reasoning","id":"rs_1","encrypted_content":"gA"},
                                {"role":"user","content":"msg_tokenpace_1"}])"),
            std::nullopt);
}

TEST(ResponsesTarget, IsAskedToKeepNothing) {
  const std::string body =
      to_target(R"("max_tokens":1,"reasoning_effort":"low","tools":[{"type":"function",
          "function":{"name":"f"}}],"response_format":{"type":"json_object"})",
                {.model = "gpt-5", .hosted = true})
          .body;
  for (const char* expected :
       {R"("store":false)", R"("include":["reasoning.encrypted_content"])",
        R"("reasoning":{"effort":"low","summary":"auto"})", R"("max_output_tokens":16)",
        R"("strict":false)", R"("text":{"format":{"type":"json_object"}})"})
    EXPECT_THAT(body, HasSubstr(expected));
  EXPECT_THAT(to_target(R"("top_p":1)", {.model = "gpt-4.1"}).body, Not(HasSubstr("include")));
}

TEST(ResponsesTarget, IsNotSentWhatItWouldIgnore) {
  EXPECT_EQ(to_target(R"("stop":"x")").refused, "stop sequences");
  EXPECT_EQ(to_target(R"("seed":1)").refused, "seed");
}

TEST(ResponsesTarget, GetsUnsignedReasoningOnlyIfItIsAnEngine) {
  const char* history = R"("messages":[{"role":"assistant","content":[
      {"type":"thinking","thinking":"Hm"}]},{"role":"user","content":"hi"}])";
  EXPECT_THAT(to_target(history, {}, Api::anthropic).body,
              HasSubstr(R"({"type":"reasoning_text","text":"Hm"})"));
  EXPECT_THAT(to_target(history, {.hosted = true}, Api::anthropic).body, Not(HasSubstr("Hm")));
}

// Each block of a reply, as its name, text and signature.
std::vector<std::string> blocks_in(const Events& events) {
  std::vector<std::string> lines;
  for (const Piece& block : test::blocks_in(responses, events))
    lines.push_back(fmt::format("{}|{}|{}", block.name, block.text, block.signature));
  return lines;
}

TEST(ResponsesTarget, HasEachItemReadOnceHoweverOftenItIsRepeated) {
  const std::string reasoning =
      R"({"id":"r","type":"reasoning","summary":[{"text":"a"},{"text":"b"}],"encrypted_content":"s"})";
  const std::string message = R"({"id":"m","type":"message","content":[{"text":"Hi"}]})";
  const std::string call = R"({"type":"function_call","call_id":"c","name":"f","arguments":"{}"})";
  const std::string whole = fmt::format(R"({{"output":[{},{},{}]}})", reasoning, message, call);
  const std::string last = fmt::format(R"({{"type":"response.completed","response":{}}})", whole);
  const auto item_event = [](const char* type, const std::string& item) {
    return fmt::format(R"({{"type":"response.output_item.{}","item":{}}})", type, item);
  };
  const Events streamed{
      item_event("added", R"({"id":"r","type":"reasoning","encrypted_content":"early"})"),
      R"({"type":"response.reasoning_summary_text.delta","item_id":"r","delta":"a"})",
      R"({"type":"response.reasoning_summary_part.added","item_id":"r","summary_index":1})",
      R"({"type":"response.reasoning_summary_text.delta","item_id":"r","delta":"b"})",
      item_event("done", reasoning),
      R"({"type":"response.output_text.delta","item_id":"m","delta":"Hi"})",
      item_event("added", call),
      item_event("done", message),
      item_event("done", call),
      last};
  for (const Events& events : {streamed, Events{whole}, Events{last}})
    EXPECT_THAT(blocks_in(events), ElementsAre(R"(|a\n\nb|s)", "|Hi|", "f|{}|"));
}

TEST(ResponsesTarget, FailsAReplyThatCannotBeGivenAsASuccess) {
  const auto failure = [](std::string_view reply) {
    translate::ReplyTranslator translator(responses, Api::anthropic, {});
    ReplyFacts facts;
    Delta delta;
    std::string out;
    decode(responses, {.data = reply}, facts, delta);
    translator.read(reply, facts, out);
    return translator.failure(facts).value_or("");
  };
  EXPECT_EQ(failure(R"({"output":[{"type":"web_search_call"}],"status":"completed"})"), "");
  EXPECT_THAT(failure(R"({"output":[{"type":"image_generation_call"}],"status":"completed"})"),
              HasSubstr("image_generation_call"));
  EXPECT_THAT(
      failure(R"({"output":[],"status":"incomplete","incomplete_details":{"reason":"steered"}})"),
      HasSubstr("steered"));
}

}  // namespace
}  // namespace tokenpace::llm::openai_responses
