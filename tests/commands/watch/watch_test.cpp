#include "commands/watch/watch.h"

#include <map>

#include "commands/common/bench_plan.h"
#include "sim/endpoint.h"
#include "support/expect.h"

namespace tokenpace::watch {
namespace {

constexpr WallTime midnight{std::chrono::days(20'000)};

sim::Settings instant_model() {
  sim::Settings settings = sim::profile("fast");
  settings.base_delay = settings.prefill_per_token = settings.tpot = {};
  return settings;
}

// Real probes of a simulated server, with a clock that skips the waits between them.
class Watching : public testing::Test {
 protected:
  // Returns every record that its run then has.
  std::vector<Record> watch_for(Duration duration, WatchSettings settings) {
    BenchOptions flags{
        .targets = {endpoint.url()}, .input_tokens = {"100"}, .output_tokens = {"1"}};
    flags.target.settings.price = parse_price("1000,0");
    const auto targets = open_targets(flags.targets, flags.target, 1, true);
    settings.database_path = path;
    settings.port = 0;
    settings.duration = duration;
    Watch watch(settings, plan_specs(flags, targets),
                {.now = [this] { return time; },
                 .sleep_until = [this](WallTime until) { time = until; },
                 .interrupted = [] { return false; },
                 .log =
                     [this](WatchWorld::Kind kind, const std::string& text) {
                       if (kind != WatchWorld::Kind::probe) said.push_back(text);
                     }});
    EXPECT_TRUE(watch.run());
    std::vector<Record> records;
    store::Database::open(path)->for_each_record(
        watch.stored_run().id, 0, [&](const Record& record) { records.push_back(record); });
    return records;
  }

  Scratch scratch;
  std::string path = scratch.file("runs.db", "");
  sim::Endpoint endpoint{instant_model(), {}};
  WallTime time = midnight;
  std::vector<std::string> said;
};

TEST_F(Watching, GapsAreJitteredAroundTheInterval) {
  const std::vector<Record> records = watch_for(100h, {.every = 1h, .seed = 1});
  EXPECT_NEAR(static_cast<double>(records.size()), 100, 10);
  std::vector<std::int64_t> minutes;
  for (std::size_t i = 1; i < records.size(); ++i)
    minutes.push_back(
        std::chrono::round<std::chrono::minutes>(records[i].started_at - records[i - 1].started_at)
            .count());
  EXPECT_THAT(std::ranges::min(minutes), AllOf(testing::Ge(30), testing::Le(35)));
  EXPECT_THAT(std::ranges::max(minutes), AllOf(testing::Ge(85), testing::Le(90)));
}

// A probe costs 10 cents, and one every 10 minutes would cost $14 a day.
TEST_F(Watching, ASmallCapHoldsOnEachDayAndStillCoversItsEvening) {
  std::map<std::int64_t, double> usd;
  std::map<std::int64_t, std::int64_t> last_hour;
  for (const Record& record : watch_for(72h, {.every = 10min, .daily_usd = 3})) {
    const std::int64_t hour = (record.started_at - midnight) / 1h;
    usd[hour / 24] += record.cost_usd.value();
    last_hour[hour / 24] = hour % 24;
  }
  for (const std::int64_t day : {0, 1, 2}) {
    EXPECT_THAT(usd[day], AllOf(testing::Gt(2.4), testing::Le(3.0))) << day;
    EXPECT_GE(last_hour[day], 21) << day;
  }
  EXPECT_THAT(said, ElementsAre(HasSubstr("daily cap of $3.00 is holding")));
}

TEST_F(Watching, RestartsBringNoFreshMoney) {
  time = midnight + 23h;
  std::vector<Record> records;
  for (int start = 0; start < 5; ++start) records = watch_for(10min, {.every = 1s, .daily_usd = 1});
  EXPECT_THAT(records.size(), AllOf(testing::Ge(5), testing::Le(9)));
}

TEST_F(Watching, SaysWhenAChangeHasBroughtAFreshCap) {
  watch_for(1h, {.every = 30min, .daily_usd = 30});
  EXPECT_THAT(said, IsEmpty());
  watch_for(1h, {.tags = {{"a", "b"}}, .every = 30min, .daily_usd = 30});
  EXPECT_THAT(said, ElementsAre(HasSubstr("others have spent today")));
}

TEST_F(Watching, CarriesOnItsRunAndPrunesOnlyThat) {
  store::Database::open(path)->save({.id = "other"}, {}, std::vector{Record{}});
  const std::size_t first = watch_for(24h, {.every = 1h, .retention = 48h}).size();
  const std::vector<Record> both = watch_for(20h, {.every = 2h});
  ASSERT_GT(both.size(), first);
  EXPECT_EQ(both.back().position, std::ssize(both) - 1);
  EXPECT_EQ(both.back().round, 1);

  // The retention is remembered.
  const std::vector<Record> later = watch_for(30h, {.every = 2h});
  EXPECT_THAT(time - later.front().started_at, AllOf(testing::Gt(45h), testing::Le(49h)));
  EXPECT_EQ(store::Database::open(path)->counts("other").requests, 1);
}

TEST(DailySpend, AClockThatIsPutBackBringsNoFreshDay) {
  DailySpend spend{.daily_usd = 1};
  spend.advance_to(midnight);
  spend.today_usd = 1;
  spend.advance_to(midnight - 1min);
  spend.advance_to(midnight + 23h);
  EXPECT_EQ(spend.when_affordable(0.1, midnight + 23h), midnight + 24h);
  spend.advance_to(midnight + 24h);
  EXPECT_EQ(spend.left_usd(), 1);
}

}  // namespace
}  // namespace tokenpace::watch
