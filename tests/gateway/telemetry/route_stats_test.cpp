#include "gateway/telemetry/route_stats.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/bounded_queue.h"
#include "base/hash.h"
#include "support/records.h"

namespace tokenpace::telemetry {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr TenantId alice = 1, bob = 2;

RequestEvent entry_of(TenantId tenant, std::string model = "m",
                      std::optional<std::string> budget = {}) {
  static const auto route_target = std::make_shared<const RouteTarget>(RouteTarget{
      .target = {.name = "t"}, .conditions = {.target = "t", .budget = "ttft=1s", .route = "r"}});
  return {.route_target = route_target,
          .tenant = tenant,
          .model = std::move(model),
          .budget = std::move(budget)};
}

Record enter(RouteStats& route_stats, const RequestEvent& event,
             Record record = good_record(0, 100)) {
  route_stats.enter(event, record, {});
  return record;
}

RouteCounts tally_of(RouteStats& route_stats, TenantId viewer) {
  return route_stats.stats(viewer).routes().at("r");
}

TEST(RouteStats, AnotherTenantsModelsAndBudgetsLeaveATenantsOwnJudged) {
  RouteStats route_stats;
  for (int i = 0; i < 1'000; ++i) {
    enter(route_stats, entry_of(bob, fmt::format("odd-{}", i)));
    enter(route_stats, entry_of(bob, "r", fmt::format("ttft={}s", i + 2)));
  }
  const Record record = enter(route_stats, entry_of(alice, "mine", "ttft=50ms"));

  const std::vector<ResultInfo> stored = route_stats.take_changed();
  EXPECT_EQ(stored.size(), (2 * RouteStats::most_results) + 3);
  const auto own = std::ranges::find(stored, record.result, &ResultInfo::index);
  ASSERT_NE(own, stored.end());
  EXPECT_EQ(own->conditions.model, "mine");
  EXPECT_EQ(own->conditions.budget, "ttft=50ms");
  EXPECT_EQ(tally_of(route_stats, alice).missed, 1);
  EXPECT_EQ(tally_of(route_stats, everyone).missed, 1);
}

TEST(RouteStats, TooManyModelsCostOnlyTheModelsNameAndNotTheVerdict) {
  RouteStats route_stats;
  for (int i = 0; i < 300; ++i)
    enter(route_stats, entry_of(everyone, fmt::format("odd-{}", i), "ttft=50ms"));
  enter(route_stats, entry_of(everyone, "another", "ttft=60ms"));
  EXPECT_EQ(tally_of(route_stats, everyone).missed, 301);
  EXPECT_EQ(route_stats.take_changed().size(), RouteStats::most_results + 2);
}

TEST(RouteStats, ATenantsMetricsAreTheSameWhateverOthersSend) {
  const auto seen_by_alice = [](bool with_bob) {
    RouteStats route_stats;
    for (int i = 0; i < 450; ++i) {
      for (const TenantId tenant : {bob, alice}) {
        RequestEvent event = entry_of(tenant, fmt::format("model-{}", tenant == bob ? 449 - i : i));
        event.other_attempts = {{"other", tenant == bob ? "HTTP 500" : "timeout"}};
        event.effects = {{.saved_ms = 5}};
        if (tenant == alice || with_bob) enter(route_stats, event);
      }
    }
    const std::string text = route_stats.stats(alice).render_metrics();
    std::vector<std::string_view> lines = split(text, '\n');
    std::ranges::sort(lines);
    return std::vector<std::string>(lines.begin(), lines.end());
  };
  EXPECT_TRUE(seen_by_alice(true) == seen_by_alice(false));
}

TEST(RouteStats, MakesASeriesOnlyWhenItIsUsed) {
  RouteStats route_stats;
  enter(route_stats, entry_of(alice));
  for (const TenantId viewer : {alice, everyone}) {
    const std::string text = route_stats.stats(viewer).render_metrics();
    EXPECT_THAT(text, HasSubstr(R"(tokenpace_requests_total{route="r",status="ok",target="t"} 1)"));
    for (const char* unused : {"timeout", "\"missed\"", "hedges", "failovers"})
      EXPECT_THAT(text, Not(HasSubstr(unused)));
  }
  EXPECT_EQ(route_stats.stats(bob).render_metrics(), "");
}

TEST(RouteStats, AnotherTenantsSlowerRepliesDoNotTakeATenantsTimelines) {
  RouteStats route_stats;
  const auto streamed = [&](TenantId tenant, double ms) {
    Record record = good_record(0, ms);
    record.marks.resize(2);
    return enter(route_stats, entry_of(tenant), record).timeline.has_value();
  };
  for (int i = 0; i < 20; ++i) streamed(bob, 9'000);
  EXPECT_FALSE(streamed(bob, 100));
  EXPECT_TRUE(streamed(alice, 100));
}

TEST(TaskLinks, AFloodOfConversationsBreaksNoTaskOfAnotherTenant) {
  TaskLinks links(64);
  std::int64_t next_id = 0;
  const auto send = [&](TenantId tenant, std::uint64_t conversation, std::uint64_t continues) {
    Record record{.id = next_id++, .started_at = WallTime(1h + (next_id * 1ms))};
    links.link({.tenant = tenant, .conversation = conversation, .continues = continues}, record);
    return *record.task;
  };
  const auto flood = [&] {
    for (int i = 0; i < 5'000; ++i) send(bob, hash_of(std::to_string(next_id)), 0);
  };
  flood();
  std::vector<std::int64_t> tasks;
  for (std::uint64_t key = 1; key <= 20; ++key) tasks.push_back(send(alice, key, 0));
  flood();
  for (std::uint64_t key = 1; key <= 20; ++key) EXPECT_EQ(send(alice, 0, key), tasks[key - 1]);
  const std::int64_t latest = send(bob, 7, 0);
  EXPECT_EQ(send(bob, 0, 7), latest);
}

TEST(BoundedQueue, ATenantThatFloodsItLosesOnlyItsOwnItems) {
  BoundedQueue<TenantId> queue(100);
  for (int i = 0; i < 1'000; ++i) queue.put(+bob, 1, bob);
  for (int i = 0; i < 50; ++i) queue.put(+alice, 1, alice);
  EXPECT_EQ(queue.dropped(alice), 0);
  EXPECT_EQ(queue.dropped(bob), 900);
  EXPECT_EQ(queue.dropped(), 900);

  for (TenantId tenant = 3; tenant < 100; ++tenant) {
    for (int i = 0; i < 100; ++i) queue.put(+tenant, 1, tenant);
  }
  std::vector<TenantId> items;
  ASSERT_TRUE(queue.take(items, {}));
  EXPECT_LE(items.size(), 200);
  for (int i = 0; i < 100; ++i) queue.put(+bob, 1, bob);
  EXPECT_EQ(queue.dropped(bob), 900);
}

}  // namespace
}  // namespace tokenpace::telemetry
