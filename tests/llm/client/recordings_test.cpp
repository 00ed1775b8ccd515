// Tests of the reply reader on recorded streams from real servers.
#include <sstream>

#include "base/json.h"
#include "llm/client/reply_reader.h"
#include "support/expect.h"

namespace tokenpace::llm {
namespace {

std::string contents(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

// Block N of the stream arrives at N seconds, cut where `next_cut` says.
Record replay(Api api, std::string_view stream,
              const std::function<std::size_t(std::size_t)>& next_cut) {
  ReplyReader reader({.api = api});
  reader.read_head(200, {{"Content-Type", "text/event-stream"}});
  const std::string_view blank_line = contains(stream, "\r\n\r\n") ? "\r\n\r\n" : "\n\n";
  for (Instant at; !stream.empty(); at += 1s) {
    const std::string_view block =
        stream.substr(0, std::min(stream.find(blank_line), stream.size()) + blank_line.size());
    for (std::size_t from = 0; from < block.size(); from = next_cut(from)) {
      reader.read_body(block.substr(from, next_cut(from) - from), Arrival::exactly(at));
    }
    stream.remove_prefix(block.size());
  }
  reader.read_end();
  Record record;
  reader.fill(record, {});
  return record;
}

std::size_t longest_block(std::string_view stream) {
  std::size_t longest = 0;
  for (const std::string_view line : split(stream, '\n')) longest = std::max(longest, line.size());
  constexpr std::size_t event_line = 80;
  return longest + event_line;
}

void expect_as_recorded(const Record& record, Json expected) {
  const auto ms = [](Json index) {
    return index ? std::optional(index.amount().value_or(0) * 1e3) : std::nullopt;
  };
  EXPECT_EQ(record.ttft_ms, ms(expected["first_token_index"]));
  EXPECT_EQ(record.ttfo_ms, ms(expected["first_visible_index"]));
  EXPECT_EQ(record.input_tokens, expected["input_tokens"].count());
  EXPECT_EQ(record.cached_tokens, expected["cached_tokens"].count());
  EXPECT_EQ(record.reasoning_tokens, expected["reasoning_tokens"].count());
  // The expected counts are as reported, and Gemini's output leaves out its thoughts.
  auto output = expected["output_tokens"].count();
  if (output && expected["dialect"].text() == "gemini")
    *output += record.reasoning_tokens.value_or(0);
  EXPECT_EQ(record.tokens_estimated ? std::nullopt : record.output_tokens, output);
  EXPECT_EQ(record.finish_reason.value_or(""), expected["finish_reason"].text());
  EXPECT_EQ(record.status, expected["ends_in_error"].is_true() ? Status::stream_error : Status::ok);
  EXPECT_EQ(record.malformed_events, 0);
}

TEST(Recordings, RealProvidersStreamsDecodeAsExpectedAtEverySplitPoint) {
  const auto folder = test_data("streams");
  if (!exists(folder / "expected.json")) GTEST_SKIP() << "no recorded streams in " << folder;
  JsonParser parser;
  int checked = 0;
  parser.parse(contents(folder / "expected.json"))
      .for_each_member([&](std::string_view name, Json expected) {
        SCOPED_TRACE(name);
        const Api api = enum_named<Api>(expected["dialect"].text()).value_or(Api{});
        const std::string stream = contents(folder / name);
        const Record bytewise = replay(api, stream, [](std::size_t from) { return from + 1; });
        expect_as_recorded(bytewise, expected);
        // Each pass cuts every block in two at one offset, so the passes cover every point.
        for (std::size_t cut = longest_block(stream); cut > 0; --cut) {
          ASSERT_TRUE(
              bytewise ==
              replay(api, stream, [cut](std::size_t from) { return from < cut ? cut : SIZE_MAX; }))
              << cut;
        }
        ++checked;
      });
  EXPECT_GE(checked, 12);
}

}  // namespace
}  // namespace tokenpace::llm
