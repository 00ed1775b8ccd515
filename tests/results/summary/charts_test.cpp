#include "results/summary/charts.h"

#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::results {
namespace {

TEST(Packed, IsExactToTheMicrosecondAndThenToTheMillisecond) {
  for (const double ms : {0.0, 0.001, 182.347, 2'147'483.647, 86'400'000.0})
    EXPECT_EQ(Millis(std::optional(ms)), ms);
  EXPECT_EQ(Millis(std::optional(3'000'000.4)), 3'000'000);
  EXPECT_TRUE(std::isnan(Millis(std::optional<double>())));
  EXPECT_GT(Millis(std::optional(1e300)), 2e9);
}

TEST(Timeline, ThinsALongReplyButKeepsBothEndsOfItsStall) {
  std::vector<TokenMark> marks;
  for (int token = 1; token <= 5'000; ++token)
    add_mark(marks,
             {static_cast<float>(token + (token > 1'234 ? 900 : 0)), static_cast<float>(token)});
  EXPECT_LE(marks.size(), 128);
  EXPECT_THAT(timeline_text(marks),
              AllOf(testing::StartsWith("1.0:1 "), HasSubstr(" 1234.0:1234 2135.0:1235 "),
                    testing::EndsWith(" 5900.0:5000")));
  EXPECT_EQ(parse_timeline(timeline_text(marks)), marks);
  EXPECT_THAT(parse_timeline("1:2 x"), IsEmpty());
}

TEST(Charts, CountEveryRequestHoweverFewAreDrawn) {
  const Observations observations = observe(10'000, [](std::int64_t id) {
    return id % 100 == 0 ? failed_record(id) : good_record(id, id == 4'321 ? 9'000 : 100);
  });
  const Charts charts = charts_of({.budget = "ttft=1s"}, observations);
  Period all;
  for (const Period& period : charts.periods) {
    all.requests += period.requests;
    all.failed += period.failed;
    all.missed += period.missed;
  }
  EXPECT_EQ(std::tuple(all.requests, all.failed, all.missed), std::tuple(10'000, 100, 101));
  EXPECT_LE(charts.periods.size(), 121);
  EXPECT_EQ(charts.dots.size(), Charts::most_dots);
  EXPECT_EQ(charts.slowest.to_end().succeeded.front().id, 4'321);
}

TEST(Charts, ARatesP95IsItsSlowEnd) {
  const Observations observations = observe(101, [](std::int64_t id) {
    Record record = good_record(id);
    record.started_at = good_record(0).started_at;
    record.tps = 100 + static_cast<double>(id);
    return record;
  });
  const Band rates = charts_of({}, observations).periods.at(0).tps;
  EXPECT_EQ(rates.p50, 150);
  EXPECT_EQ(rates.p95, 105);
}

TEST(Charts, TheWeekBeginsOnMondayInUtc) {
  Record record = good_record(0, 250);
  record.started_at = parse_time("2026-12-22T03:59:59.000000Z").value();  // a Tuesday
  const Charts charts =
      charts_of({.every_ms = 1}, observe(1, [&](std::int64_t) { return record; }));
  ASSERT_EQ(charts.week.size(), 1);
  EXPECT_EQ(charts.week[0].index, 27);
  EXPECT_EQ(charts.week[0].wait_ms.p50, 250);
  EXPECT_EQ(charts.week[0].wait_ms.p95, std::nullopt);
}

}  // namespace
}  // namespace tokenpace::results
