#include <fmt/format.h>

#include "base/lists.h"
#include "base/random.h"
#include "results/history/figures.h"
#include "results/history/indexer.h"
#include "results/history/picks.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::history {
namespace {

using store::ids_in_a_segment;

constexpr std::int64_t noon = 1'800'000'000;

class History : public testing::Test {
 protected:
  History() {
    for (const char* route : {"chat", "search", "chat (embedding)"})
      results.push_back({.index = std::ssize(results),
                         .conditions = {.target = fmt::format("t{}", results.size()),
                                        .model = "m",
                                        .budget = "ttft=500ms",
                                        .route = route}});
  }

  static Record ended_at(std::int64_t id, std::int64_t second, double ms = 100) {
    Record record = good_record(id, ms);
    record.started_at = time_after(WallTime(1s * second), 500 - *record.duration_ms);
    return record;
  }
  void save(const std::vector<Record>& records, const std::string& run = "a", Tags tags = {}) {
    database->save({.id = run, .source = "serve", .tags = std::move(tags)}, results, records);
  }
  // Each is `seconds` after the one before it.
  std::vector<Record> traffic(std::int64_t count, double seconds) {
    std::vector<Record> records;
    for (std::int64_t id = 0; id < count; ++id) {
      const std::int64_t second = noon + std::llround(static_cast<double>(id) * seconds);
      Record record = ended_at(id, second, std::round(300 * std::exp(random.normal())) + 1);
      if (random.chance(0.05))
        record.status = random.chance(0.5) ? Status::timeout : Status::cancelled;
      record.result = random.chance(0.7) ? 0 : 1;
      record.tenant = random.chance(0.2) ? "alice" : "bob";
      record.request_tags = random.chance(0.5) ? "plan=paid,team=a" : "plan=free,team=a";
      record.cost_usd = random.chance(0.9) ? std::optional(random.uniform() / 100) : std::nullopt;
      records.push_back(record);
    }
    return records;
  }
  void scan(const Selection& selection, auto& into) {
    catalog.refresh();
    Scanner scanner(catalog);
    scanner.scan(scanner.plan(selection), [&](const Selected& selected) { into.add(selected); });
  }
  Totals totals_of(Selection selection) {
    selection.from = std::max(selection.from, noon);
    selection.to = std::min(selection.to, noon + 10'000'000);
    Totals totals(selection);
    scan(selection, totals);
    return totals;
  }
  void index_all() { Indexer(path, "another").catch_up({}); }
  std::vector<std::int64_t> stored_numbers() {
    auto numbers = map_to_vector(database->segments().list(), &store::SegmentInfo::number);
    std::ranges::sort(numbers);
    return numbers;
  }

  Scratch scratch;
  std::string path = scratch.file("runs.db", "");
  std::unique_ptr<store::Database> database = store::Database::open(path);
  Catalog catalog{path};
  std::vector<ResultInfo> results;
  Random random{1};
};

void expect_figures_of(const Figures& figures, const std::vector<Record>& records, auto is_wanted) {
  Counts counts;
  std::int64_t unpriced = 0;
  double cost = 0;
  std::vector<double> waits;
  for (const Record& record : records) {
    if (!is_wanted(record)) continue;
    cost += record.cost_usd.value_or(0);
    ++(record.status == Status::cancelled ? counts.cancelled : counts.requests);
    counts.failed += record.status == Status::timeout ? 1 : 0;
    if (record.status != Status::ok) continue;
    counts.met += record.ttft_ms <= 500 ? 1 : 0;
    unpriced += record.cost_usd ? 0 : 1;
    waits.push_back(*record.ttfo_ms);
  }
  const Counts found = figures.counts();
  EXPECT_EQ(std::tuple(found.requests, found.failed, found.cancelled, found.met, found.missed,
                       figures.unpriced),
            std::tuple(counts.requests, counts.failed, counts.cancelled, counts.met,
                       counts.requests - counts.met, unpriced));
  EXPECT_NEAR(*figures.cost_usd, cost, cost * 1e-7);
  std::ranges::sort(waits);
  for (const std::size_t percent : {50U, 95U, 99U}) {
    const double exact = waits.at(((waits.size() * percent) + 99) / 100 - 1);
    EXPECT_NEAR(*figures.wait.percentile(static_cast<double>(percent)), exact, exact / 100);
  }
}

TEST_F(History, CountsExactlyWhetherOrNotItsSegmentsAreStored) {
  const std::vector<Record> records = traffic(ids_in_a_segment + 3'000, 20);
  save(records);
  const std::int64_t from = noon + 1'001;
  const std::int64_t to = noon + 350'007;
  for (const bool indexed : {false, true}) {
    if (indexed) index_all();
    EXPECT_EQ(stored_numbers().size(), indexed ? 2 : 0);
    const Totals all = totals_of({});
    expect_figures_of(all.all(), records, [](const Record&) { return true; });
    expect_figures_of(all.by("tenant").at("alice"), records,
                      [](const Record& each) { return each.tenant == "alice"; });
    expect_figures_of(all.by("route").at("search"), records,
                      [](const Record& each) { return each.result == 1; });

    const Totals some =
        totals_of({from, to, "chat", "t0", "m", "bob", {{"plan", "paid"}, {"team", "a"}}});
    expect_figures_of(some.all(), records, [&](const Record& each) {
      const std::int64_t second = second_of(end_of(each));
      return second >= from && second < to && each.result == 0 && each.tenant == "bob" &&
             contains(*each.request_tags, "paid");
    });
    Figures over_time;
    for (const Figures& period : some.periods) over_time += period;
    EXPECT_EQ(over_time.outcomes, some.all().outcomes);
  }
}

TEST_F(History, ARecordThatComesLateOrExpiresChangesAStoredSegment) {
  save({ended_at(0, noon), ended_at(2, noon + 100)});
  index_all();
  save({ended_at(1, noon + 50)});
  EXPECT_EQ(totals_of({}).all().counts().requests, 3);
  index_all();
  database->prune("a", WallTime(1s * (noon + 20)));
  EXPECT_EQ(totals_of({}).all().counts().requests, 2);
  database->prune("a", WallTime(1s * (noon + 200)));
  index_all();
  EXPECT_THAT(stored_numbers(), IsEmpty());
}

TEST_F(History, AGatewayIndexesItsLastSegmentOnlyAfterALull) {
  save({ended_at(0, noon), ended_at(ids_in_a_segment, noon)});
  Indexer indexer(path, "a");
  indexer.catch_up(Instant{});
  save({ended_at(ids_in_a_segment + 1, noon)});
  indexer.catch_up(Instant{} + 70s);
  EXPECT_THAT(stored_numbers(), testing::ElementsAre(0));
  indexer.catch_up(Instant{} + 140s);
  EXPECT_THAT(stored_numbers(), testing::ElementsAre(0, 1));
}

TEST_F(History, ARangeWithTooManyRequestsBeginsLater) {
  save({ended_at(0, noon), ended_at(1, noon + 9), ended_at(ids_in_a_segment, noon + 20)});
  catalog.refresh();
  const Scanner::Plan plan = Scanner(catalog).plan({}, 2);
  EXPECT_TRUE(plan.cut);
  EXPECT_EQ(plan.selection.from, noon + 10);
  EXPECT_EQ(plan.parts.size(), 1);
}

TEST_F(History, ARunsOwnTagsSelectOnlyForThoseWhoMaySeeThem) {
  save({ended_at(0, noon)}, "a", {{"release", "2"}});
  save({ended_at(0, noon), ended_at(1, noon)}, "b", {{"release", "3"}});
  EXPECT_EQ(totals_of({.tags = {{"release", "3"}}, .with_run_tags = true}).all().counts().requests,
            2);
  EXPECT_EQ(totals_of({.tags = {{"release", "3"}}}).all().counts().requests, 0);
}

TEST_F(History, TheGatewaysOwnCallsCostMoneyButAreNoRequests) {
  std::vector records{ended_at(0, noon), ended_at(1, noon)};
  records[0].cost_usd = 1;
  records[0].applied = "hedge,affinity";
  records[0].tried = "slow: outrun, down: HTTP 500";
  add_effects(records[0], std::vector<Effect>{{Technique::hedge, true, 40, -0.25, true},
                                              {Technique::affinity, true, 2}});
  records[1].result = 2;
  records[1].cost_usd = 0.5;
  add_effects(records[1], std::vector<Effect>{{Technique::semantic_cache, false, {}, -0.5}});
  save(records);
  const Totals totals = totals_of({.route = "chat"});
  EXPECT_EQ(totals.all().counts().requests, 1);
  EXPECT_EQ(totals.all().cost_usd, 1.5);
  const auto of = [&](Technique technique) {
    const results::TechniqueCounts counts = totals.techniques("chat").at(technique);
    return std::tuple(counts.requests, counts.won, counts.saved_ms, counts.saved_usd);
  };
  EXPECT_EQ(of(Technique::hedge), std::tuple(1, 1, 40, -0.25));
  EXPECT_EQ(of(Technique::affinity), std::tuple(1, 0, 2, std::optional<double>()));
  EXPECT_EQ(of(Technique::semantic_cache), std::tuple(0, 0, std::optional<double>(), -0.5));
  EXPECT_EQ(
      std::pair(totals.other_attempts.at("down").failed, totals.other_attempts.at("slow").outrun),
      std::pair(1L, 1L));
  const Totals down = totals_of({.target = "down"});
  EXPECT_EQ(std::tuple(down.all().counts().requests, down.other_attempts.size(),
                       down.other_attempts.at("down").failed),
            std::tuple(0, 1U, 1));
}

TEST_F(History, ExplainsAnEvenSampleOfTheGroupWithTheSlowestRequests) {
  std::vector<Record> records;
  for (std::int64_t id = 0; id < 12'000; ++id) {
    records.push_back(ended_at(id, noon + id, id % 3 == 0 ? 900 : 100));
    records.back().result = id % 3 == 0 ? 1 : 0;
  }
  save(records);
  const Totals totals = totals_of({});
  const Group& group = *totals.slowest_group();
  EXPECT_EQ(group.kind.route, "search");
  const auto size = static_cast<double>(group.sample.size());
  EXPECT_NEAR(size, 1'700, 300);
  EXPECT_NEAR(static_cast<double>(std::ranges::count_if(
                  group.sample, [](const RecordRef& each) { return each.id < 6'000; })),
              size / 2, size / 20);
}

TEST_F(History, AFloodPushesOutNoneOfAQuietTenantsLatestRequests) {
  std::vector<Record> records;
  for (std::int64_t id = 0; id < 1'000; ++id) {
    records.push_back(ended_at(id, noon + (id / 7)));
    records.back().tenant = id < 10 ? "quiet" : "busy";
  }
  save(records);
  Latest latest(Latest::By::tenant, 100);
  scan({}, latest);
  const Latest::Picked picked = std::move(latest).finish();
  EXPECT_FALSE(picked.whole);
  ASSERT_EQ(picked.refs.size(), 100);
  EXPECT_EQ(std::tuple(picked.refs[0].id, picked.refs[9].id, picked.refs[10].id),
            std::tuple(0, 9, 910));
}

TEST_F(History, PicksTheSlowestAndTheLatestFailuresOfEveryRun) {
  for (const std::int64_t run : {0, 1}) {
    std::vector<Record> records;
    for (std::int64_t id = run; id < 100; id += 2) {
      records.push_back(ended_at(id, noon + id, 1'000 - (10 * static_cast<double>(id))));
      if (id >= 50) records.back().status = Status::timeout;
    }
    save(records, std::to_string(run));
  }
  Notable notable;
  scan({}, notable);
  std::vector<std::int64_t> ids;
  for (const auto& refs : {notable.slowest(), notable.failed()})
    read_records(catalog, refs, {},
                 [&](const tokenpace::Run&, const ResultInfo&, const Record& record) {
                   ids.push_back(record.id);
                 });
  EXPECT_THAT(
      ids, testing::UnorderedElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 92, 93, 94, 95, 96, 97, 98, 99));
}

TEST_F(History, DamagedBytesAreAnErrorOrHarmless) {
  save(traffic(20, 1));
  catalog.refresh();
  const store::Segment whole = catalog.build(catalog.runs().front(), 0);
  int refused = 0;
  for (std::size_t place = 0; place < whole.rows.size(); ++place) {
    std::string bytes = whole.rows;
    bytes[place] = '\xFF';
    try {
      Totals({noon, noon + 100}).add({read_rows(bytes)});
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 20);
}

}  // namespace
}  // namespace tokenpace::history
