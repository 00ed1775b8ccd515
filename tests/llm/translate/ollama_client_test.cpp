// Tests of translating for Ollama's clients.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "llm/dialect/dialect.h"
#include "llm/translate/reply.h"
#include "llm/translate/request.h"

namespace tokenpace::llm::ollama {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const ClientSide& side() { return dialect_of(Api::ollama).client; }

translate::Translated for_chat(std::string_view members) {
  const std::string body =
      fmt::format(R"({{"messages":[{{"role":"user","content":"hi"}}],{}}})", members);
  return translate::translate_request(Api::ollama, scan_object(body),
                                      {.api = Api::openai_chat, .model = "m"});
}

TEST(OllamaClient, RefusesByName) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {R"("logprobs":true)", "logprobs"},
      {R"("options":{"mirostat":2})", "options.mirostat"},
      {R"("options":{"new":1})", "options.new"},
      {R"("format":"yaml")", R"(format "yaml")"},
      {R"("messages":[{"role":"user","audio":"a"}])", "messages[].audio"},
      {R"("messages":[{"role":"control"}])", R"(messages[].role "control")"},
      {R"("messages":[{"role":"tool","content":"1"}])", "a tool's message that answers no call"}};
  for (const auto& [members, name] : cases) EXPECT_EQ(for_chat(members).refused, name);
}

TEST(OllamaClient, DefaultsAndLoadingOptionsAskForNothing) {
  const std::string plain = for_chat(R"("stream":true)").body;
  ASSERT_THAT(plain, HasSubstr(R"("stream":true)"));
  EXPECT_EQ(for_chat(R"("keep_alive":"5m","format":"","logprobs":false,"tools":[],"options":{)"
                     R"("num_ctx":8192,"num_predict":-1,"seed":-1,"top_k":40,"mirostat":0,)"
                     R"("repeat_penalty":1.1,"typical_p":1.0,"use_mmap":true})")
                .body,
            plain);
}

TEST(OllamaClient, CarriesOptionsFormatAndThinking) {
  const JsonObject body =
      scan_object(R"({"stream":false,"think":"high","format":{"type":"object"},"options":)"
                  R"({"num_predict":9,"stop":["x"],"temperature":0,"repeat_penalty":1.3}})");
  const CanonicalRequest ask = side().read_request(body);
  EXPECT_FALSE(ask.stream);
  EXPECT_EQ(ask.effort, "high");
  EXPECT_EQ(ask.schema.raw(), R"({"type":"object"})");
  EXPECT_EQ(ask.output_cap, 9);
  EXPECT_EQ(ask.stops.size(), 1U);
  ASSERT_EQ(ask.sampling.size(), 2U);
  EXPECT_EQ(ask.sampling[0].first, "temperature");
  EXPECT_EQ(ask.sampling[1].first, "repetition_penalty");
  EXPECT_EQ(side().read_request(scan_object(R"({"think":false})")).effort, "none");
  EXPECT_TRUE(side().read_request(scan_object(R"({"think":true})")).thinks);
}

TEST(OllamaClient, PairsResultsByIdThenNameThenOrder) {
  const CanonicalRequest ask = side().read_request(scan_object(R"({"messages":[
    {"role":"assistant","tool_calls":[{"function":{"name":"a","arguments":{}}},
      {"function":{"name":"b"}},{"id":"own","function":{"name":"b"}}]},
    {"role":"tool","tool_name":"b","tool_call_id":"own","content":"1"},
    {"role":"tool","tool_name":"b","content":"2"},{"role":"tool","content":"3"}]})"));
  std::vector<std::string_view> answered;
  for (const Part& result : ask.turns.at(1).parts) answered.push_back(result.id);
  const std::vector<Part>& calls = ask.turns[0].parts;
  EXPECT_NE(calls.at(0).id, calls.at(1).id);
  EXPECT_THAT(answered, ElementsAre("own", calls[1].id, calls[0].id));
}

TEST(OllamaClient, AnImageGetsItsTypeAndCountsAsOnePicture) {
  const std::string text =
      fmt::format(R"({{"messages":[{{"role":"user","content":"What?","images":["/9j/{}"]}}]}})",
                  std::string(100'000, 'A'));
  const JsonObject body = scan_object(text);
  EXPECT_EQ(side().read_request(body).turns.at(0).parts.at(0).media_type, "image/jpeg");
  EXPECT_LT(side().survey(dialect_of(Api::ollama), body, 0).bytes, 5'000);
  const std::vector<Block> blocks = blocks_of(Api::ollama, body);
  ASSERT_EQ(blocks.size(), 2U);
  EXPECT_EQ(blocks[0].kind, Block::Kind::other);
  EXPECT_TRUE(blocks[1].is_users_text());
}

struct Written {
  std::string out;
  std::unique_ptr<ReplyWriter> writer = side().reply_writer({.model = "m", .stream = true}, out);

  std::string after(Piece piece) {
    writer->add(std::move(piece), out);
    return std::exchange(out, {});
  }
  std::string at_end(Finish finish, const ReplyFacts& facts = {}) {
    writer->end({finish, facts, {.input = 7, .output = 7}}, out);
    return out;
  }
};

TEST(OllamaClient, GetsEachCallWholeAsSoonAsItCloses) {
  constexpr Piece::Kind call = Piece::Kind::call;
  Written reply;
  EXPECT_EQ(reply.after({.kind = call, .text = R"({\"a\":{})", .id = "c", .name = "f"}), "");
  EXPECT_THAT(
      reply.after({.kind = call, .text = R"(\n})"}),
      HasSubstr(R"("tool_calls":[{"id":"c","function":{"index":0,"name":"f","arguments":{"a":{})"));
  EXPECT_EQ(reply.after({.kind = call, .call = 1, .id = "d", .name = "g"}), "");
  const std::string last = reply.at_end(Finish::calls);
  EXPECT_THAT(last, HasSubstr(R"("name":"g","arguments":{}}}]},"done":true,"done_reason":"stop")"));
  EXPECT_THAT(last, Not(HasSubstr(R"("name":"f")")));
}

TEST(OllamaClient, GetsOnlyTheFiguresThatTheTargetGave) {
  EXPECT_THAT(Written().at_end(Finish::length), testing::EndsWith("\"done_reason\":\"length\"}\n"));
  EXPECT_THAT(Written().at_end(Finish::stop, {.output_tokens = 3, .decode_ms = 1.5}),
              testing::EndsWith("\"stop\",\"eval_count\":3,\"eval_duration\":1500000}\n"));
}

TEST(OllamaClient, ACallWithBrokenArgumentsFailsTheReplyUnlessTheCapCutIt) {
  for (const bool capped : {false, true}) {
    translate::ReplyTranslator translator(Api::openai_chat, Api::ollama, {.stream = true});
    const ReplyFacts facts{.finish_reason = capped ? "length" : "tool_calls"};
    std::string out;
    translator.read(R"({"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c","function":)"
                    R"({"name":"f","arguments":"{\"a\":"}}]}}]})",
                    facts, out);
    translator.end(facts, {}, out);
    EXPECT_EQ(translator.failure(facts).has_value(), !capped);
    EXPECT_EQ(out.find("\"done\":true") != std::string::npos, capped);
    EXPECT_THAT(out, Not(HasSubstr("tool_calls")));
  }
}

}  // namespace
}  // namespace tokenpace::llm::ollama
