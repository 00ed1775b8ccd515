#include <filesystem>
#include <fstream>
#include <sstream>

#include "call/reply_reader.h"
#include "core/json.h"
#include "support/expect.h"

namespace tokenpace {
namespace {

std::string contents(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

// Block N of the stream arrives at N seconds, in pieces of `piece` bytes.
Record replay(std::string_view stream, std::size_t piece) {
  ReplyReader reader;
  reader.read_head(200, {{"Content-Type", "text/event-stream"}});
  for (Instant at; !stream.empty(); at += 1s) {
    const std::string_view block =
        stream.substr(0, std::min(stream.find("\n\n"), stream.size()) + 2);
    for (std::size_t from = 0; from < block.size(); from += piece) {
      reader.read_body(block.substr(from, piece), Arrival::exactly(at));
    }
    stream.remove_prefix(block.size());
  }
  reader.read_end();
  Record record;
  reader.fill(record, {});
  return record;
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
  EXPECT_EQ(record.tokens_estimated ? std::nullopt : record.output_tokens,
            expected["output_tokens"].count());
  EXPECT_EQ(record.finish_reason.value_or(""), expected["finish_reason"].text());
  EXPECT_EQ(record.status, expected["ends_in_error"].is_true() ? Status::stream_error : Status::ok);
  EXPECT_EQ(record.malformed_events, 0);
}

TEST(Recordings, RealProvidersChatStreamsDecodeAsExpected) {
  const auto folder =
      std::filesystem::path(system_environment("TOKENPACE_TEST_DATA").value_or("")) / "streams";
  if (!exists(folder / "expected.json")) GTEST_SKIP() << "no recorded streams in " << folder;
  JsonParser parser;
  int checked = 0;
  parser.parse(contents(folder / "expected.json"))
      .for_each_member([&](std::string_view name, Json expected) {
        if (expected["dialect"].text() != "openai-chat") return;
        SCOPED_TRACE(name);
        const std::string stream = contents(folder / name);
        for (const std::size_t piece : {1, 7, 100'000})
          expect_as_recorded(replay(stream, piece), expected);
        ++checked;
      });
  EXPECT_GT(checked, 0);
}

}  // namespace
}  // namespace tokenpace
