// Tests of Gemini's API, as its clients speak it and as its servers do.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/base64.h"
#include "llm/dialect/gemini/gemini.h"
#include "llm/dialect/gemini/schema.h"
#include "llm/translate/reply.h"
#include "llm/translate/request.h"

namespace tokenpace::llm::gemini {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using translate::ReplyTranslator;
using translate::Translated;

constexpr std::string_view hello = R"("contents":[{"role":"user","parts":[{"text":"hi"}]}])";

Translated to_api(Api api, std::string_view members) {
  return translate::translate_request(Api::gemini, scan_object(fmt::format("{{{}}}", members)),
                                      {.api = api, .model = "m"});
}

std::string with_hello(std::string_view members) { return fmt::format("{},{}", hello, members); }

// The request keeps its own text, since its views point into that.
struct Read {
  explicit Read(std::string_view members)
      : text(fmt::format("{{{}}}", members)), ask(read_request(scan_object(text))) {}

  std::string text;
  CanonicalRequest ask;
};

std::string reply_with(std::string_view parts, std::string_view reason = "STOP") {
  return fmt::format(R"({{"candidates":[{{"content":{{"parts":[{}]}},"finishReason":"{}"}}]}})",
                     parts, reason);
}

TEST(GeminiRequests, BothSpellingsMeanTheSame) {
  const Translated camel = to_api(
      Api::openai_chat,
      with_hello(R"("systemInstruction":{"parts":[{"text":"Be brief."}]},"generationConfig":)"
                 R"({"maxOutputTokens":9,"topK":3,"stopSequences":["x"],"thinkingConfig":)"
                 R"({"thinkingLevel":"LOW"}},"tools":[{"functionDeclarations":[{"name":"f"}]}])"));
  const Translated snake = to_api(
      Api::openai_chat,
      R"("contents":{"parts":{"text":"hi"}},"system_instruction":{"parts":{"text":"Be brief."}},)"
      R"("generation_config":{"max_output_tokens":9,"top_k":3.0,"stop_sequences":"x",)"
      R"("thinking_config":{"thinking_level":"low"}},"tools":{"function_declarations":{"name":"f"}})");
  EXPECT_EQ(snake.body, camel.body);
  for (const char* member : {"Be brief.", R"("max_tokens":9)", R"("top_k":3,)", R"("stop":["x"])",
                             R"("reasoning_effort":"low")", R"("name":"f")"})
    EXPECT_THAT(camel.body, HasSubstr(member));
}

TEST(GeminiRequests, WhatCannotBeCarriedIsRefusedByName) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {R"("cachedContent":"cachedContents/a")", "cachedContent"},
      {R"("generationConfig":{"candidateCount":2})", "candidateCount 2"},
      {R"("generationConfig":{"response_logprobs":true})", "response_logprobs"},
      {R"("generationConfig":{"responseModalities":["IMAGE"]})", "IMAGE"},
      {R"("generationConfig":{"responseMimeType":"text/x.enum"})", "text/x.enum"},
      {R"("generationConfig":7)", "generationConfig that is not an object"},
      {R"("safetySettings":[{"threshold":"BLOCK_ONLY_HIGH"}])", "BLOCK_ONLY_HIGH"},
      {R"("tools":[{"google_search":{}}])", "googleSearch"},
      {R"("contents":[{"parts":[{"executableCode":{"code":"1"}}]}])", "executableCode"},
      {R"("contents":[{"parts":[{"fileData":{"mimeType":"image/png","fileUri":"gs://b/a"}}]}])",
       "stored at Google"},
      {R"("contents":[{"parts":[{"functionResponse":{"name":"f"}}]}])", "answers no functionCall"}};
  for (const auto& [members, name] : cases)
    EXPECT_THAT(to_api(Api::openai_chat, with_hello(members)).refused, HasSubstr(name));
}

TEST(GeminiRequests, DefaultsAndLabelsChangeNothing) {
  EXPECT_EQ(to_api(Api::anthropic,
                   with_hello(R"("labels":{"a":"b"},"safetySettings":[{"threshold":"OFF"}],)"
                              R"("generationConfig":{"candidateCount":1,"responseLogprobs":false,)"
                              R"("responseModalities":["TEXT"],"presencePenalty":0,)"
                              R"("responseMimeType":"text/plain","thinkingConfig":{}})"))
                .body,
            to_api(Api::anthropic, hello).body);
}

TEST(GeminiRequests, ResultsFindTheirCallsWithOrWithoutIds) {
  const Read read(
      R"("contents":[{"role":"model","parts":[{"functionCall":{"name":"f"}},)"
      R"({"functionCall":{"name":"f","id":"b"}},{"functionCall":{"name":"g"}}]},{"parts":[)"
      R"({"functionResponse":{"name":"g","id":"made-up","response":{"error":"no"}}},)"
      R"({"functionResponse":{"name":"f","id":"b","response":{"output":"two"}}},)"
      R"({"functionResponse":{"name":"f","response":{"a":"\u00e9"}}}]}])");
  const std::vector<Part>& calls = read.ask.turns.at(0).parts;
  std::vector<std::string> results;
  for (const Part& result : read.ask.turns.at(1).parts) {
    results.push_back(fmt::format("{} {}{}",
                                  std::ranges::find(calls, result.id, &Part::id) - calls.begin(),
                                  result.failed ? "failed " : "", result.content.at(0).text));
  }
  EXPECT_THAT(results, ElementsAre("2 failed no", "1 two", R"(0 {\"a\":\"é\"})"));
}

TEST(GeminiRequests, AStreamedAnswerIsOneTextAgain) {
  const Read read(R"("contents":[{"role":"model","parts":[{"text":"Hel"}]},)"
                  R"({"role":"model","parts":[{"text":"l"},{"text":"o"},{"text":""}]}])");
  ASSERT_EQ(read.ask.turns.at(0).parts.size(), 1U);
  EXPECT_EQ(read.ask.turns[0].parts[0].text, "Hello");
  EXPECT_TRUE(read.ask.continues);
}

TEST(GeminiRequests, InlineDataBecomesStandardBase64) {
  const Read read(
      R"("contents":[{"parts":[{"inlineData":{"mime_type":"image/png","data":"__79-w"}},)"
      R"({"inline_data":{"mimeType":"audio/wav","data":"aGk="}}]}],)"
      R"("generationConfig":{"mediaResolution":"MEDIA_RESOLUTION_LOW"})");
  const std::vector<Part>& parts = read.ask.turns.at(0).parts;
  EXPECT_EQ(parts.at(0).text, "//79+w==");
  EXPECT_EQ(parts.at(0).detail, "low");
  EXPECT_EQ(parts.at(1).kind, Part::Kind::audio);
}

TEST(GeminiRequests, AModeAndItsNamesBecomeAChoice) {
  const auto with = [](std::string_view config) {
    return fmt::format(R"("tools":[{{"functionDeclarations":[{{"name":"f","response":)"
                       R"({{"type":"STRING"}}}}]}}],"toolConfig":{{"functionCallingConfig":{}}})",
                       config);
  };
  EXPECT_EQ(Read(with(R"({"mode":"ANY","allowedFunctionNames":["f"]})")).ask.chosen_tool, "f");
  const Read two(with(R"({"mode":"ANY","allowedFunctionNames":["f","g"]})"));
  EXPECT_EQ(two.ask.choice, CanonicalRequest::Choice::required);
  EXPECT_THAT(two.ask.allowed_tools, ElementsAre("f", "g"));
  EXPECT_THAT(two.ask.tools.at(0).description.text(), HasSubstr(R"({"type":"string"})"));
  EXPECT_TRUE(Read(with(R"({"mode":"VALIDATED"})")).ask.tools.at(0).strict.is_true());
}

TEST(GeminiSchemas, OpenApiBecomesJsonSchema) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {R"({"type":"ARRAY","max_items":"3","items":{"type":"STRING","example":"A_b"}})",
       R"({"type":"array","maxItems":3,"items":{"type":"string","examples":["A_b"]}})"},
      {R"({"type":"INTEGER","format":"enum","enum":["1","2"],"nullable":true})",
       R"({"type":["integer","null"],"enum":[1,2,null]})"},
      {R"({"properties":{"type":{},"min_x":{"type":"NULL"}},"property_ordering":["min_x","type"]})",
       R"({"properties":{"min_x":{"type":"null"},"type":{}}})"},
      {R"({"ref":"#/defs/A","nullable":true})",
       R"({"anyOf":[{"$ref":"#/$defs/A"},{"type":"null"}]})"},
      {R"({"defs":{"A":{"any_of":[{"type":"BOOLEAN","default":null}]}}})",
       R"({"$defs":{"A":{"anyOf":[{"type":"boolean","default":null}]}}})"}};
  for (const auto& [given, wanted] : cases)
    EXPECT_EQ(as_json_schema(JsonSpan(given), false), wanted);
}

TEST(GeminiSchemas, AnAnswersSchemaIsStrictOnlyIfEveryPropertyIsRequired) {
  const auto with = [](std::string_view required) {
    return fmt::format(R"("generationConfig":{{"responseSchema":{{"type":"OBJECT",)"
                       R"("properties":{{"a":{{"type":"STRING"}}}},"required":[{}]}}}})",
                       required);
  };
  const Read all(with(R"("a")"));
  EXPECT_TRUE(all.ask.schema["additionalProperties"].is_false());
  EXPECT_TRUE(all.ask.schema_strict.is_true());
  EXPECT_TRUE(Read(with("")).ask.schema_strict.is_false());
}

Piece call_piece(std::int64_t number, std::string arguments, const std::string& name = {}) {
  return {.kind = Piece::Kind::call,
          .text = std::move(arguments),
          .call = number,
          .id = name,
          .name = name};
}

TEST(GeminiReplies, ACallGoesOutAsSoonAsItsArgumentsAreWhole) {
  std::string out;
  const auto writer = reply_writer({.stream = true}, out);
  writer->add(call_piece(0, R"({\"a\":\"}\\\"})", "f"), out);
  writer->add(call_piece(1, "{}", "g"), out);
  EXPECT_EQ(out, "");
  writer->add(call_piece(0, R"(\"\n})"), out);
  EXPECT_THAT(out, HasSubstr(R"({"id":"f","name":"f","args":{"a":"}\"}"}})"));
  EXPECT_LT(out.find(R"("name":"f")"), out.find(R"("name":"g")"));
  EXPECT_THAT(out, HasSubstr(R"("name":"g")"));
}

std::string whole_reply(const std::vector<Piece>& pieces, Finish finish,
                        const ReplyFacts& facts = {}) {
  std::string out;
  const auto writer = reply_writer({.id = "r", .model = "m"}, out);
  for (const Piece& piece : pieces) writer->add(piece, out);
  writer->end({finish, facts}, out);
  EXPECT_TRUE(scan_object(out)) << out;
  return out;
}

TEST(GeminiReplies, BrokenArgumentsAreNeverACall) {
  const std::vector broken{call_piece(0, R"({\"a\":)", "f")};
  EXPECT_THROW(whole_reply(broken, Finish::calls), Untranslatable);
  EXPECT_THAT(whole_reply(broken, Finish::length), HasSubstr("MAX_TOKENS"));
  EXPECT_THAT(whole_reply(broken, Finish::length), Not(HasSubstr("functionCall")));
  EXPECT_THAT(whole_reply({call_piece(0, "", "f")}, Finish::calls), HasSubstr(R"("args":{})"));
}

TEST(GeminiReplies, UsageCountsThoughtsApart) {
  EXPECT_EQ(
      whole_reply(
          {{.text = "a"}, {.text = "b"}}, Finish::filtered,
          {.input_tokens = 9, .cached_tokens = 4, .output_tokens = 5, .reasoning_tokens = 3}),
      R"({"candidates":[{"content":{"role":"model","parts":[{"text":"ab"}]},"finishReason":"SAFETY",)"
      R"("index":0}],"usageMetadata":{"promptTokenCount":9,"candidatesTokenCount":2,)"
      R"("thoughtsTokenCount":3,"cachedContentTokenCount":4,"totalTokenCount":14},)"
      R"("modelVersion":"m","responseId":"r"})");
}

// A history in which Claude thought and called a tool, as a Gemini client would keep it.
std::string history_with_claude(bool shows_thoughts) {
  ReplyTranslator translator(
      Api::anthropic, Api::gemini,
      {.echoes =
           fmt::format(R"({{"generationConfig":{{"thinkingConfig":{{"include_thoughts":{}}}}}}})",
                       shows_thoughts)});
  std::string out;
  translator.read(
      R"({"type":"message","content":[{"type":"thinking","thinking":"Hm","signature":"s"},)"
      R"({"type":"redacted_thinking","data":"r"},)"
      R"({"type":"tool_use","id":"c","name":"f","input":{}}]})",
      {}, out);
  translator.end({}, {}, out);
  return fmt::format(R"("contents":[{{"parts":[{{"text":"hi"}}]}},{},{{"parts":[)"
                     R"({{"functionResponse":{{"name":"f","response":{{}}}}}}]}}])",
                     first_of(JsonSpan(out)["candidates"])["content"].raw());
}

TEST(GeminiReplies, ReasoningReturnsToItsModelWhetherOrNotItWasShown) {
  for (const bool shown : {true, false}) {
    const std::string history = history_with_claude(shown);
    EXPECT_EQ(history.find("Hm\"") != std::string::npos, shown);
    EXPECT_THAT(to_api(Api::anthropic, history).body,
                HasSubstr(R"("content":[{"type":"thinking","thinking":"Hm","signature":"s"},)"
                          R"({"type":"redacted_thinking","data":"r"},{"type":"tool_use")"));
  }
}

TEST(GeminiReplies, AnotherModelsReasoningNeverReachesGemini) {
  const auto cleaned = [](std::string_view members) {
    return dialect.client.without_foreign_reasoning(scan_object(fmt::format("{{{}}}", members)),
                                                    true);
  };
  EXPECT_THAT(cleaned(history_with_claude(true)).value_or(""),
              HasSubstr(R"("parts":[{"functionCall":{"id":"c","name":"f","args":{}},)"
                        R"("thoughtSignature":"skip_thought_signature_validator"}])"));
  EXPECT_EQ(cleaned(R"("contents":[{"role":"model","parts":[{"text":"dG9rZW5wYWNl",)"
                    R"("thoughtSignature":"own"}]}])"),
            std::nullopt);
}

TEST(GeminiReplies, ADamagedSignatureIsLeftOut) {
  const std::string history = fmt::format(
      R"("contents":[{{"role":"model","parts":[{{"text":"a","thoughtSignature":"{}"}}]}},)"
      R"({{"parts":[{{"text":"b"}}]}}])",
      to_base64("tokenpace thoughts {\"all\":[{\"text\":\"broken\n\"}]}"));
  const Translated made = to_api(Api::openai_chat, history);
  EXPECT_EQ(made.refused, "");
  EXPECT_THAT(made.body, Not(HasSubstr("broken")));
}

TEST(GeminiServing, ErrorsHaveGooglesShape) {
  const std::string body = error_body(Api::gemini, {429, "rate_limit_exceeded", "Wait."});
  const JsonSpan error = JsonSpan(body)["error"];
  EXPECT_EQ(error["code"].count(), 429);
  EXPECT_EQ(error["status"].text(), "RESOURCE_EXHAUSTED");
  EXPECT_EQ(first_of(error["details"])["reason"].text(), "rate_limit_exceeded");
}

TEST(GeminiServing, AConversationContinuesTheOneBeforeItsModelsTurn) {
  const auto surveyed = [](const std::string& more) {
    return survey(dialect, scan_object(R"({"contents":[{"parts":[{"text":"hi"}]})" + more + "]}"),
                  1);
  };
  const std::string said = R"(,{"role":"model","parts":[{"text":"a"}]})";
  const PromptSurvey next = surveyed(said + said + R"(,{"parts":[{"inlineData":{"data":")" +
                                     std::string(90'000, 'A') + "\"}}]}");
  EXPECT_EQ(next.continues, surveyed("").conversation);
  EXPECT_NE(next.conversation, next.continues);
  EXPECT_LT(next.bytes, 5'000);
}

TEST(GeminiServing, BlocksComeInTheOrderThatAModelReads) {
  const JsonObject body = scan_object(
      R"({"contents":[{"parts":[{"text":"q"}]},{"role":"model","parts":[{"functionCall":{"args":{}}}]},)"
      R"({"parts":[{"functionResponse":{"response":{"output":"r"}}}]}],)"
      R"("system_instruction":{"parts":[{"text":"s"}]},"tools":[{"functionDeclarations":[]}]})");
  const std::vector<Block> blocks = blocks_of(Api::gemini, body);
  std::vector<std::string_view> values;
  values.reserve(blocks.size());
  for (const Block& block : blocks) values.push_back(block.value.raw());
  ASSERT_THAT(values, ElementsAre(body["tools"].raw(), "\"s\"", "\"q\"", "{}", "\"r\""));
  EXPECT_TRUE(blocks[2].is_users_text());
  EXPECT_EQ(blocks[4].kind, Block::Kind::result);
  EXPECT_FALSE(has_hosted_tools(body));
  EXPECT_TRUE(has_hosted_tools(scan_object(R"({"tools":[{"codeExecution":{}}]})")));
}

TEST(GeminiServing, EditsKeepTheClientsSpelling) {
  const JsonObject body = scan_object(
      R"({"generation_config":{"max_output_tokens":9,"thinking_config":{"thinking_budget":9000}}})");
  EXPECT_EQ(effort_of(body), "high");
  EXPECT_EQ(output_cap_of(dialect, body), 9);
  BodyEdits lowered(body);
  lower_effort(lowered);
  set_output_cap(dialect, {}, lowered, 7);
  EXPECT_EQ(
      lowered.apply(),
      R"({"generation_config":{"max_output_tokens":7,"thinking_config":{"thinking_budget":1024}}})");
  BodyEdits levelled(body);
  set_effort(levelled, "medium");
  EXPECT_THAT(levelled.apply(), HasSubstr(R"({"thinking_budget":null,"thinkingLevel":"MEDIUM"})"));
}

CanonicalRequest two_calls_answered() {
  using Kind = Part::Kind;
  CanonicalRequest ask;
  ask.add(true, {{.kind = Kind::call, .id = "a", .name = "f", .arguments = "{}"},
                 {.kind = Kind::call, .id = "b", .name = "g", .arguments = "{}"}});
  ask.add(false, {{.kind = Kind::result,
                   .id = "b",
                   .content = {{.kind = Kind::image, .text = "AAAA", .media_type = "image/png"},
                               {.kind = Kind::audio, .text = "BBBB", .media_type = "audio/wav"}}},
                  {.kind = Kind::result, .id = "a", .content = {{.text = "one"}}},
                  {.kind = Kind::video, .url = "https://example.com/v.webm"}});
  return ask;
}

TEST(GeminiTargets, CallsKeepTheirIdsAndResultsTheirMedia) {
  const std::string body = write_request(two_calls_answered(), {.model = "gemini-3-pro"});
  EXPECT_THAT(body, HasSubstr(R"({"functionCall":{"name":"g","id":"b","args":{}}})"));
  EXPECT_THAT(body, HasSubstr(R"("id":"b","response":{"output":""},"parts":[{"inlineData":)"
                              R"({"mimeType":"image/png","data":"AAAA"}}]}},{"inlineData":)"
                              R"({"mimeType":"audio/wav","data":"BBBB"}},{"fileData":)"
                              R"({"mimeType":"video/webm")"));
}

TEST(GeminiTargets, AnOlderModelGetsResultsInTheOrderOfItsCalls) {
  EXPECT_THAT(write_request(two_calls_answered(), {.model = "gemini-2.5-flash"}),
              HasSubstr(R"([{"functionResponse":{"name":"f","response":{"output":"one"}}},)"
                        R"({"functionResponse":{"name":"g","response":{"output":""}}},)"
                        R"({"inlineData":{"mimeType":"image/png")"));
}

TEST(GeminiTargets, AStrictToolIsValidated) {
  CanonicalRequest ask{.tools = {{.name = "f", .strict = JsonSpan("true")}}};
  EXPECT_THAT(write_request(ask, {}), HasSubstr(R"("mode":"VALIDATED")"));
  ask.choice = CanonicalRequest::Choice::required;
  EXPECT_THAT(write_request(ask, {}), HasSubstr(R"("mode":"ANY")"));
  ask.sampling.emplace_back("min_p", JsonSpan("0.1"));
  EXPECT_THROW(write_request(ask, {}), Untranslatable);
}

TEST(GeminiTargets, ABanOnParallelCallsPassesOnOnlyTheFirst) {
  for (const bool parallel : {true, false}) {
    const std::string request =
        fmt::format(R"({{"messages":[{{"role":"user","content":"hi"}}],"parallel_tool_calls":{},)"
                    R"("tools":[{{"type":"function","function":{{"name":"f"}}}}]}})",
                    parallel);
    const Translated made =
        translate::translate_request(Api::openai_chat, scan_object(request), {.api = Api::gemini});
    ReplyTranslator translator(Api::gemini, Api::openai_chat, {}, made.tool_changes);
    std::string out;
    translator.read(reply_with(R"({"functionCall":{"name":"f","id":"first"}},)"
                               R"({"functionCall":{"name":"f","id":"second"}})"),
                    {}, out);
    translator.end({}, {}, out);
    EXPECT_EQ(made.refused, "");
    EXPECT_THAT(out, HasSubstr("first"));
    EXPECT_EQ(out.find("second") != std::string::npos, parallel);
  }
}

TEST(GeminiTargets, EachSignatureGoesBackOnThePartThatHadIt) {
  const std::string parts = R"({"text":"Hm","thought":true,"thoughtSignature":"one"},)"
                            R"({"text":"Hi","thoughtSignature":"two"},)"
                            R"({"text":"","thoughtSignature":"three"})";
  CanonicalRequest ask;
  const std::vector<Piece> pieces = reply_reader()->read(scan_object(reply_with(parts)));
  for (const Piece& piece : pieces) {
    ask.add(true,
            {{.kind = piece.kind == Piece::Kind::text ? Part::Kind::text : Part::Kind::thinking,
              .text = piece.text,
              .signature = piece.signature}});
  }
  EXPECT_THAT(write_request(ask, {}), HasSubstr("[" + parts + "]"));
}

TEST(GeminiTargets, OutputThatNoPieceHoldsFailsTheReplyByName) {
  for (const char* name : {"inlineData", "executableCode", "codeExecutionResult", "toolCall"}) {
    ReplyTranslator translator(Api::gemini, Api::openai_chat, {});
    std::string out;
    translator.read(reply_with(fmt::format(R"({{"{}":{{"a":1}}}})", name)), {}, out);
    EXPECT_THAT(translator.failure({}).value_or(""), HasSubstr(name));
  }
}

TEST(GeminiTargets, AFailedEndingIsAnErrorEvenWhereNothingIsTranslated) {
  const auto error_after = [](std::string_view reason) {
    ReplyFacts facts;
    Delta delta;
    decode(Api::gemini, {.data = reply_with(R"({"text":"a"})", reason)}, facts, delta);
    return facts.error.value_or("");
  };
  for (const char* reason : {"MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "OTHER"})
    EXPECT_THAT(error_after(reason), HasSubstr(reason));
  for (const auto& [reason, finish] : dialect.upstream.endings) EXPECT_EQ(error_after(reason), "");
}

}  // namespace
}  // namespace tokenpace::llm::gemini
