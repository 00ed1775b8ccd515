// Tests of streams that are not server-sent events, and of paths that name a model.
#include <gtest/gtest.h>

#include "llm/client/reply_reader.h"
#include "llm/dialect/dialect.h"
#include "llm/dialect/json_array.h"

namespace tokenpace::llm {
namespace {

TEST(Framing, AnArrayGivesTheSameItemsHoweverItIsCut) {
  const std::string_view array = R"([{"a":"}\"\\"} ,{"b":[{}]} ])";
  for (std::size_t size = 1; size <= array.size(); ++size) {
    json_array::Decoder decoder(100);
    std::vector<std::string> items;
    for (std::size_t at = 0; at < array.size(); at += size) {
      std::string_view rest = array.substr(at, size);
      for (sse::Step step; std::holds_alternative<sse::Event>(step = decoder.next(rest));)
        items.emplace_back(std::get<sse::Event>(step).data);
    }
    ASSERT_EQ(items, (std::vector<std::string>{R"({"a":"}\"\\"})", R"({"b":[{}]})"})) << size;
    EXPECT_TRUE(decoder.closed());
    EXPECT_EQ(decoder.pending_bytes(), 2U);
  }
}

TEST(Framing, AnArrayThatDoesNotCloseIsTruncated) {
  for (const bool closes : {false, true}) {
    ReplyReader reader({.api = Api::gemini});
    reader.read_head(200, {{"Content-Type", "application/json"}});
    reader.read_body(
        R"([{"candidates":[{"content":{"parts":[{"text":"Hi"}]},"finishReason":"STOP"}]})", {});
    if (closes) reader.read_body("]", {});
    reader.read_end();
    Record record;
    reader.fill(record, {});
    EXPECT_EQ(record.status, closes ? Status::ok : Status::truncated);
  }
}

TEST(Framing, EventsBecomeTheItemsOfAnArray) {
  ArrayFramer framer;
  std::string out = "data: {\"a\":\"data:\"}\n\ndata: {}\n\n";
  framer.reframe(out, 0);
  framer.close(out);
  EXPECT_EQ(out, "[ {\"a\":\"data:\"}\n\n, {}\n\n]");
}

TEST(Framing, FollowsTheApiAndTheQuery) {
  const Dialect& gemini = dialect_of(Api::gemini);
  EXPECT_EQ(framing_of(gemini, true, "a=b&alt=sse"), Framing::events);
  EXPECT_EQ(framing_of(gemini, true, "salt=sse"), Framing::array);
  EXPECT_EQ(framing_of(gemini, false, "alt=sse"), Framing::whole);
  EXPECT_EQ(framing_of(dialect_of(Api::ollama), true, ""), Framing::lines);
}

TEST(CallPaths, OnlyAPlainModelCallIsRouted) {
  EXPECT_EQ(api_called_at("/v1beta/models/m:generateContent"), Api::gemini);
  EXPECT_EQ(api_called_at("/v1/models/org/qwen:8b:streamGenerateContent"), Api::gemini);
  EXPECT_EQ(api_called_at("/api/chat"), Api::ollama);
  for (const char* path : {"/v1beta/models/m:batchGenerateContent", "/chat",
                           "/v1/projects/p/locations/l/publishers/google/models/m:generateContent"})
    EXPECT_EQ(api_called_at(path), std::nullopt) << path;
  EXPECT_EQ(model_in_path(dialect_of(Api::gemini), "/v1beta/models/a:8b:countTokens"), "a:8b");
}

}  // namespace
}  // namespace tokenpace::llm
