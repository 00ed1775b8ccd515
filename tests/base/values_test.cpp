#include "base/clock.h"
#include "base/dates.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"
#include "support/expect.h"

namespace tokenpace {
namespace {

TEST(Units, ReadsTimesCountsAndShares) {
  EXPECT_EQ(parse_duration("t", "1.5s"), 1500ms);
  EXPECT_EQ(parse_duration("t", "2m"), 120s);
  EXPECT_EQ(parse_duration("t", "0"), 0s);
  EXPECT_EQ(parse_count("n", "1.5k", 1, 10'000), 1500);
  EXPECT_DOUBLE_EQ(parse_share("s", "5%"), 0.05);
  for (const char* bad : {"", "1,000", "1.5", "-1", "0", "1e3", "11k", "8 x"}) {
    EXPECT_THAT(error_from([&] { parse_count("--n", bad, 1, 10'000); }), HasSubstr("--n")) << bad;
  }
  EXPECT_THAT(error_from([] { parse_duration("t", "99999999999999999999d"); }),
              HasSubstr("too long"));
}

TEST(Units, ShowsThreeDigitsEvenWhereRoundingCarries) {
  EXPECT_EQ(format_ms(0.254), "0.25 ms");
  EXPECT_EQ(format_ms(9.999), "10.0 ms");
  EXPECT_EQ(format_ms(99.96), "100 ms");
  EXPECT_EQ(format_ms(999.6), "1.00 s");
  EXPECT_EQ(format_count(-1'234'567), "-1,234,567");
  EXPECT_EQ(format_duration(125s), "2 min 5 s");
}

TEST(Text, PrintableTextHasNoTerminalControlCodes) {
  EXPECT_EQ(printable("a\x1b[2Jb\r\nc"), "a\uFFFD[2Jb c");
  EXPECT_EQ(printable("\xC2\x9B"), "\uFFFD");            // the one-character CSI
  EXPECT_EQ(printable("\xC0\x9B"), "\uFFFD\uFFFD");      // an overlong ESC
  EXPECT_EQ(printable("ok\xE2\x82"), "ok\uFFFD\uFFFD");  // a character cut short
  EXPECT_EQ(printable("naïve 日本"), "naïve 日本");
  EXPECT_EQ(printable("日本語", 4), "日本…");
}

TEST(Json, WhatIsWrittenReadsBack) {
  const std::string text = "q\" \\ \n \x01 é";
  std::string out;
  JsonWriter(out).begin_object().text("s", text).field("x", 0.1).field("n", HUGE_VAL).end_object();
  JsonParser parser;
  const Json json = parser.parse(out);
  EXPECT_EQ(json["s"].text(), text);
  EXPECT_EQ(json["x"].amount(), 0.1);
  EXPECT_FALSE(json["n"]);
  EXPECT_FALSE(json["s"]["no"]["such"].first());
}

TEST(Json, RefusesNestingPastItsLimit) {
  JsonParser parser;
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_TRUE(parser.parse(nested(100)));
  EXPECT_FALSE(parser.parse(nested(100'000)));
}

TEST(Clock, TimesSurviveTheirText) {
  const WallTime time{1'709'210'096'000'007us};
  EXPECT_EQ(format_time(time), "2024-02-29T12:34:56.000007Z");
  EXPECT_EQ(parse_time("2024-02-29T12:34:56.000007Z"), time);
  EXPECT_FALSE(parse_time("2023-02-29T12:34:56.000007Z"));
}

TEST(Clock, PacketTimesSurviveAStepOfTheWallClock) {
  const Instant t{100s};
  for (const Duration step : {Duration{1h}, Duration{-1h}}) {
    StampConverter converter;
    EXPECT_EQ(converter.convert(5100s, 5000s, t - 1ms, t + 3ms).at, t);
    const Arrival before_step = converter.convert(5101s, 5000s + step, t + 999ms, t + 1002ms);
    EXPECT_EQ(before_step.at, t + 1s);
    EXPECT_TRUE(before_step.stamped);
    EXPECT_EQ(converter.convert(5102s + step, 5000s + step, t + 1999ms, t + 2003ms).at, t + 2s);
  }
}

TEST(Clock, AStampThatFitsNoOffsetGivesWayToTheReadersTime) {
  const Instant t{100s};
  const Arrival arrival = StampConverter().convert(9000s, 5000s, t, t + 3ms);
  EXPECT_EQ(arrival.at, t + 3ms);
  EXPECT_FALSE(arrival.stamped);
}

TEST(Clock, NoTextGivesATimeThatCannotBeWritten) {
  EXPECT_EQ(parse_time("9999-12-31T24:00:00.000000Z"), std::nullopt);
  EXPECT_EQ(parse_time("2026-01-02T03:60:00.000000Z"), std::nullopt);
  EXPECT_EQ(format_time(parse_date("9999-12-31 22:59-01:00", DateOrder::day_first).value().time),
            "9999-12-31T23:59:00.000000Z");
  EXPECT_FALSE(parse_date("9999-12-31 23:00-01:00", DateOrder::day_first));
  EXPECT_FALSE(parse_date("0000-01-01 00:00+01:00", DateOrder::day_first));
}

}  // namespace
}  // namespace tokenpace
