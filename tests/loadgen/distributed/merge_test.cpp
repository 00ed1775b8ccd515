// Tests of merging several ranks' records.
#include "loadgen/distributed/merge.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "loadgen/distributed/membership.h"
#include "loadgen/distributed/messages.h"

namespace tokenpace::distributed {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

WallTime at(int ms) { return WallTime(1'000h + std::chrono::milliseconds(ms)); }

Record sent(std::int64_t position, int start_ms, int end_ms) {
  return {.id = position,
          .started_at = at(start_ms),
          .duration_ms = end_ms - start_ms,
          .position = position};
}

struct Merging : testing::Test {
  // Through the text that ranks exchange.
  void hear(std::int64_t rank, const loadgen::PollResult& polled) {
    Report report = report_in(to_text(Report{.topic = Topic::polled, .polled = polled}));
    merge.add(rank, report.polled);
  }

  // Each one's rank, position and requests in flight.
  std::vector<std::array<std::int64_t, 3>> taken() {
    std::vector<std::array<std::int64_t, 3>> found;
    for (const Record& record : merge.take())
      found.push_back({record.rank.value(), record.position, record.in_flight.value()});
    return found;
  }

  std::atomic<std::int64_t> ids = 100;
  Merge merge{{0.5, 0.5}, ids};
};

TEST_F(Merging, NumbersRequestsAsTheyWereSentHoweverLateTheyEnd) {
  hear(0, {.records = {sent(1, 20, 25)}, .starts = {at(0), at(20)}, .as_of = at(50)});
  EXPECT_THAT(taken(), IsEmpty());  // rank 1 may have sent one before them
  hear(1, {.records = {sent(0, 10, 15)}, .starts = {at(10)}, .as_of = at(50)});
  EXPECT_THAT(taken(), ElementsAre(ElementsAre(1, 1, 1), ElementsAre(0, 2, 1)));
  hear(0, {.records = {sent(0, 0, 90)}, .as_of = at(100)});
  EXPECT_THAT(taken(), ElementsAre(ElementsAre(0, 0, 0)));
}

TEST_F(Merging, ALostRanksOpenRequestLeavesAGap) {
  hear(1, {.starts = {at(10)}, .as_of = at(20)});
  hear(0, {.records = {sent(0, 30, 40)}, .starts = {at(30)}, .as_of = at(50)});
  EXPECT_THAT(taken(), IsEmpty());
  merge.abandon(1);
  EXPECT_THAT(taken(), ElementsAre(ElementsAre(0, 1, 1)));
  EXPECT_EQ(merge.missing(1), 1);
}

TEST_F(Merging, ATaskGoesByItsFirstRequestsNewId) {
  for (const std::int64_t rank : {0, 1}) {
    const int delay = static_cast<int>(rank);
    loadgen::PollResult polled{.records = {sent(0, delay, 9), sent(1, 10 + delay, 19)},
                               .at_rest = true,
                               .starts = {at(delay), at(10 + delay)}};
    for (Record& record : polled.records) record.task = 0;
    hear(rank, polled);
  }
  std::vector<std::int64_t> tasks;
  for (const Record& record : merge.take()) tasks.push_back(record.task.value());
  EXPECT_THAT(tasks, ElementsAre(100, 101, 100, 101));
}

TEST_F(Merging, KnowsHowMuchLoadWasAbsentOnceARankHadDone) {
  hear(1, {.records = {sent(0, 0, 5)}, .at_rest = true, .starts = {at(0)}});
  hear(0, {.starts = {at(1), at(10), at(20)}, .as_of = at(30)});
  merge.take();
  EXPECT_DOUBLE_EQ(merge.shortfall(), 0.25);
}

TEST(Reports, CarryEveryFieldOfARecord) {
  Record record{.scheduled_at = at(1), .started_at = at(2)};
  Record::fields(record, [n = std::int64_t{0}](std::string_view name, auto& field) mutable {
    if (!from_value(++n, field)) from_value(std::string(name) + "\n\"é", field);
  });
  record.ttft_ms = 0.1 + 0.2;
  const std::string text = to_text(Report{.polled = {.records = {record}}});
  EXPECT_EQ(text.find('\n'), std::string::npos);
  EXPECT_THAT(report_in(text).polled.records, ElementsAre(record));
}

TEST(Ranks, AreNamedInRuns) {
  EXPECT_EQ(ranks_text({3}), "rank 3");
  EXPECT_EQ(ranks_text({0, 1}), "ranks 0 and 1");
  EXPECT_EQ(ranks_text({1, 2, 3, 5, 7, 8, 9}), "ranks 1 to 3, 5 and 7 to 9");
}

}  // namespace
}  // namespace tokenpace::distributed
