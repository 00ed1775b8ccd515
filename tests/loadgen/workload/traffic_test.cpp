// Tests of traces, arrivals and length distributions.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "loadgen/workload/arrivals.h"
#include "loadgen/workload/lengths.h"
#include "loadgen/workload/trace_file.h"
#include "support/expect.h"

namespace tokenpace::loadgen {
namespace {

std::vector<TraceRow> read(std::string_view bytes, const TraceWindow& window = {}) {
  const Scratch scratch;
  const TraceFile file = survey_trace(scratch.file("t", bytes), window);
  std::vector<TraceRow> rows;
  for (TraceReader reader(file); auto row = reader.next();) rows.push_back(std::move(*row));
  return rows;
}

constexpr const char* azure = "TIMESTAMP,ContextTokens,GeneratedTokens\n";

std::string azure_with(const std::string& first, const std::string& second) {
  return azure + ("\"" + first + "\",1234,5\n\"" + second + "\",6,7\n");
}

TEST(Trace, EachFormatAndSpellingGivesTheSameRows) {
  const std::vector<TraceRow> wanted{{0s, 1'234, 5}, {2'500ms, 6, 7}};
  for (const std::string& bytes :
       {azure_with("2023-11-16 23:59:59.0000000", "2023-11-17 00:00:01.5000000"),
        azure_with("2024-05-12 00:00:00+00:00", "2024-05-12T02:00:02.5+02:00"),
        azure_with("16.11.2023 23:59:59", "17.11.2023 00:00:01,5"),
        azure_with("11/16/23 11:59:59 PM", "11/17/23 12:00:01.5 AM"),
        azure_with("31/01/2024 23:59:59", "01/02/2024 00:00:01.5"),
        azure_with("01/02/2024 10:00:00", "01/02/2024 10:00:02.5"),
        azure_with("Nov 16, 2023 23:59:59", "Fri, 17 Nov 2023 00:00:01.5 GMT"),
        std::string(R"({"timestamp": 2510, "input_length": 6, "output_length": 7})"
                    "\n"
                    R"({"timestamp": 10, "input_length": "1234", "output_length": 5.0})"),
        std::string("Timestamp,Model,Request tokens,Response "
                    "tokens\n5,GPT-4,\"1,234\",5\n6,GPT-4,9,0\n7.5,GPT-4,6,7\n"),
        std::string("arrived_at,num_prefill_tokens,num_decode_tokens\n0.0,1234,5\n2.5,6,7\n"),
        std::string(
            R"({"parent_chat_id": -1, "timestamp": 1, "input_length": 1234, "output_length": 5})"
            R"({"parent_chat_id": -1, "timestamp": 3.5, "input_length": 6, "output_length": 7})"),
        std::string("Trace\n\ntimestamp ; REQUEST_TOKENS;response tokens\n5;1.234;5\n7,5;6;7\n")}) {
    EXPECT_TRUE(read(bytes) == wanted) << bytes;
  }
}

// Three rows with Mooncake's names, a step of time apart.
TraceFile with_blocks(const Scratch& scratch, double step, int tokens, int ids) {
  std::string bytes;
  for (int row = 0; row < 3; ++row) {
    bytes +=
        fmt::format(R"({{"timestamp": {}, "input_length": {}, "output_length": 1, "hash_ids": {}}})"
                    "\n",
                    row * step, tokens, std::vector<int>(ids, row));
  }
  return survey_trace(scratch.file("t", bytes), {});
}

TEST(Trace, TheSizeOfABlockAndTheUnitOfTimeComeFromTheRows) {
  const Scratch scratch;
  const auto units = [&](double step, int tokens, int ids) {
    const TraceFile file = with_blocks(scratch, step, tokens, ids);
    return std::pair(file.last, file.block_tokens);
  };
  using Units = std::pair<Duration, std::int64_t>;
  EXPECT_EQ(units(1.25, 1'024, 64), Units(2'500ms, 16));
  EXPECT_EQ(units(1.25, 1'030, 64), Units(2'500ms, 16));
  EXPECT_EQ(units(1'250, 1'030, 3), Units(2'500ms, 512));
  EXPECT_EQ(units(1'250, 1'000, 16), Units(2'500ms, 64));
  EXPECT_EQ(units(1'250, 1'000, 10), Units(2'500ms, 100));
  EXPECT_EQ(units(1'250, 9, 1), Units(2'500ms, 512));
}

TEST(Trace, AWindowCountsFromTheFirstRow) {
  std::string bytes = "timestamp_s,input_tokens,output_tokens\n";
  for (int i = 0; i < 10; ++i) bytes += std::to_string(100 + i) + ",1,1\n";
  const auto rows = read(bytes, {.from = 3s, .to = 6s});
  EXPECT_EQ(std::tuple(rows.size(), rows.front().at), std::tuple(3, 3s));
  EXPECT_EQ(read(bytes, {.from = 3s, .longest = 2s}).size(), 2);
  EXPECT_THAT(error_from([&] { read(bytes, {.from = 1min}); }), HasSubstr("in that window"));
}

TEST(Trace, WhatIsAmbiguousOrBrokenIsNamedWithItsLine) {
  std::string unsorted = "timestamp_s,input_tokens,output_tokens\n";
  for (std::size_t i = 0; i < TraceReader::most_displaced + 1; ++i) unsorted += "5,1,1\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {azure_with("01/02/2024 10:00:00", "01/03/2024 10:00:00"),
       "t:2: the dates could have the day first"},
      {azure_with("2024-01-02 10:00:00", "15:46.7"),
       "t:3: the timestamp \"15:46.7\" is not a time"},
      {azure_with("45246.76", "45246.77"), "t:2: the timestamp is a bare number"},
      {azure + std::string("2024-01-02 10:00:00,-5,1\n"), "t:2: ContextTokens is \"-5\""},
      {azure + std::string("2024-01-02 10:00:00,1.000,1\n"), "not clearly one whole number"},
      {azure + std::string("2024-01-02 10:00:00,5\n"), "t:2: GeneratedTokens is \"\""},
      {"timestamp,input_length\n1,2\n", "t:2: this row has no output length"},
      {"timestamp,input_length,output_length\n0,1,1\n1.25,1,1\n",
       "t:3: the timestamp has a fraction"},
      {"timestamp,input_length,output_length,hash_ids\n0,100,1,\"[1,2,3,4]\"\n0,900,1,\"[1,2,3]"
       "\"\n",
       "t:2: no one size of block"},
      {"Hello\nthere\n", "t:1: there is no header"},
      {unsorted + "1,1,1\n", "t:20003: this row is earlier"}};
  for (const auto& each : cases)
    EXPECT_THAT(error_from([&] { read(each.first); }), HasSubstr(each.second));
}

TEST(Trace, TheSamplesLoad) {
  if (!exists(test_data("samples"))) GTEST_SKIP() << "no " << test_data("samples");
  const TraceFile conversations =
      survey_trace(test_data("samples/azure_2023_conv_head500.csv"), {});
  EXPECT_EQ(conversations.count, 500);
  const TraceFile mooncake =
      survey_trace(test_data("samples/mooncake_conversation_head400.jsonl"), {});
  EXPECT_EQ(std::tuple(mooncake.count, mooncake.last), std::tuple(400, 141s));
  EXPECT_EQ(mooncake.block_tokens, 512);
  EXPECT_EQ(TraceReader(mooncake).next().value_or(TraceRow{}).blocks.size(), 14);
}

TEST(Arrivals, HaveTheRateAndTheBurstinessAskedFor) {
  for (const auto& [text, variation] :
       {std::pair{"constant", 0.0}, {"poisson", 1}, {"gamma:0.25", 2}, {"gamma:4", 0.5}}) {
    constexpr int count = 200'000;
    Arrivals arrivals(50, parse_arrivals(text), {}, 1);
    Duration last = arrivals.next();
    double squares = 0;
    for (int i = 0; i < count; ++i) {
      const Duration before = std::exchange(last, arrivals.next());
      squares += std::pow(to_ms(last - before) - 20, 2);
    }
    EXPECT_NEAR(to_ms(last) / count, 20, 0.3) << text;
    EXPECT_NEAR(std::sqrt(squares / count) / 20, variation, 0.05) << text;
  }
}

TEST(Arrivals, ARampSendsHalfAsManyAsTheFullRate) {
  Arrivals arrivals(10, std::nullopt, 20s, 1);
  int sent = 0;
  while (arrivals.next() < 20s) ++sent;
  EXPECT_EQ(sent, 100);
}

TEST(Lengths, DrawsStayInRangeAroundTheirMedian) {
  for (const char* text : {"200..800", "200-800", "normal:500:100", "lognormal:500:0.5"}) {
    const Lengths lengths = parse_lengths("n", text);
    Random random(1);
    std::vector<std::int64_t> drawn(20'001);
    std::ranges::generate(drawn, [&] { return lengths.draw(random); });
    std::ranges::sort(drawn);
    EXPECT_NEAR(static_cast<double>(drawn[10'000]), 500, 10) << text;
    EXPECT_LE(drawn.back(), lengths.longest()) << text;
    EXPECT_LT(drawn.front(), 230) << text;
  }
  for (const char* text : {"800..200", "zipf:1:2", "normal:500", "-5", "0"}) {
    EXPECT_THAT(error_from([&] { parse_lengths("n", text); }), Not(IsEmpty())) << text;
  }
}

TEST(Trace, ATimestampTooLargeToHoldIsNoTime) {
  EXPECT_THAT(error_from([] { read("timestamp_s,input_tokens,output_tokens\n1e308,1,1\n"); }),
              HasSubstr(R"(:2: the timestamp "1e308" is not a time)"));
}

}  // namespace
}  // namespace tokenpace::loadgen
