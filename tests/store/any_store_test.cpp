// What the store does on every engine. With TOKENPACE_TEST_DB, one test runs on that empty store.
#include "base/random.h"
#include "store/database.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::store {
namespace {

// Gives every field a value of its own, so that one left out or misplaced shows.
template <class T>
T with_every_field_set() {
  T object;
  std::int64_t count = 0;
  T::fields(object, [&](std::string_view name, auto& field) {
    ++count;
    const bool set = from_value(static_cast<double>(count) + 0.1, field) ||
                     from_value(count, field) || from_value(std::string(name), field) ||
                     from_value(to_value(wall_now()), field) || from_value("timeout", field) ||
                     from_value("hit", field) || from_value("new", field) ||
                     from_value("decided", field) || from_value("exhausted", field) ||
                     from_value("search", field) || from_value("eval", field);
    EXPECT_TRUE(set) << name;
  });
  return object;
}

class AnyStore : public testing::Test {
 protected:
  [[nodiscard]] std::vector<Record> records_of(const std::string& id, std::int64_t result = 0,
                                               const Scan& scan = {}) const {
    std::vector<Record> records;
    database->for_each_record(
        id, result, [&](const Record& record) { records.push_back(record); }, scan);
    return records;
  }
  [[nodiscard]] std::vector<std::int64_t> ids_of(const std::string& id,
                                                 const Scan& scan = {}) const {
    std::vector<std::int64_t> ids;
    for (const Record& record : records_of(id, 0, scan)) ids.push_back(record.id);
    return ids;
  }
  [[nodiscard]] std::vector<std::int64_t> located(const std::string& id,
                                                  std::optional<std::string> tenant = {},
                                                  std::int64_t most = 10) const {
    std::vector<std::int64_t> ids;
    for (const Located& found : database->locate({id, {"a"}, std::move(tenant), most}))
      ids.push_back(found.key.id);
    std::ranges::sort(ids);
    return ids;
  }

  Scratch scratch;
  std::string location =
      system_environment("TOKENPACE_TEST_DB").value_or(scratch.file("runs.db", ""));
  std::unique_ptr<Database> database = Database::open(location);
  tokenpace::Run run{
      .id = "a", .source = "bench", .started_at = wall_now(), .tags = {{"k", "é \"v\""}}};
  std::vector<ResultInfo> one_result{{}};
};

using testing::ElementsAre;

TEST_F(AnyStore, GivesBackEveryField) {
  const std::vector records{with_every_field_set<Record>(), Record{.result = 1, .id = 9}};
  const std::vector results{ResultInfo{.index = 1,
                                       .conditions = with_every_field_set<Conditions>(),
                                       .probes = with_every_field_set<Probes>(),
                                       .notes = {{"code", "message"}},
                                       .ending = StopReason::decided}};
  database->save(run, results, records);

  database = Database::open_existing(location);
  EXPECT_EQ(database->find("last"), run);
  EXPECT_EQ(database->results("a"), results);
  EXPECT_EQ(records_of("a", 1), records);
}

TEST_F(AnyStore, TextStaysText) {
  std::vector<Record> records;
  for (const std::string& text :
       {std::string("'); DROP TABLE runs; --"), std::string("\\N"), std::string("a\tb\r\n\\.\n"),
        std::string(), std::string("日本"), std::string(100'000, 'x')})
    records.push_back({.id = std::ssize(records), .response_id = text, .error = text});
  database->save(run, one_result, records);
  EXPECT_EQ(records_of("a"), records);
  for (const Record& record : records)
    EXPECT_THAT(located(*record.response_id), ElementsAre(record.id));
  database->save(run, {}, std::vector{Record{.id = 9, .error = std::string("a\0\xFF", 3)}});
  EXPECT_EQ(database->last_id("a"), 9);
}

TEST_F(AnyStore, ATransactionThatFailsLeavesNothingOfItself) {
  database->save(run, one_result, std::vector{good_record(0)});
  const auto fail = [&] {
    database->save(run, {}, std::vector{good_record(1)});
    throw Error("it failed.", "");
  };
  EXPECT_THROW(database->transaction(fail), Error);
  EXPECT_EQ(records_of("a"), std::vector{good_record(0)});
}

TEST_F(AnyStore, DeletesOneRunAndKeepsTheOthers) {
  database->save(run, one_result, std::vector{good_record(0), failed_record(1)});
  database->save({.id = "b"}, one_result, std::vector{good_record(0)});
  database->remove("b");
  EXPECT_EQ(database->runs(), std::vector{run});
  EXPECT_EQ(std::pair(database->counts("a").requests, database->counts("a").failed),
            std::pair(2L, 1L));
  EXPECT_EQ(database->counts("b").requests, 0);
}

TEST_F(AnyStore, ReadsAPartOfAResultInOrder) {
  std::vector<Record> records;
  for (std::int64_t id = 6'000; id-- > 0;) records.push_back(good_record(id));
  records[0].request_tags = "team=a,plan=b=c";
  records[1].trace_id = records[2].request_id = "x";
  database->save(run, one_result, records);
  EXPECT_TRUE(std::ranges::is_sorted(ids_of("a")) && ids_of("a").size() == 6'000);
  EXPECT_THAT(ids_of("a", {.only = {"id"}, .from_id = 5'998}), ElementsAre(5'998, 5'999));
  const auto in_run = [&](const RunScan& scan) {
    std::vector<std::int64_t> ids;
    database->for_each_in_run("a", scan, [&](const Record& record) { ids.push_back(record.id); });
    return ids;
  };
  const std::vector<RecordKey> some{{0, 7}, {1, 8}, {0, 9'000}};
  EXPECT_THAT(in_run({.keys = some}), ElementsAre(7));
  EXPECT_THAT(in_run({.first_id = 4, .last_id = 5}), testing::UnorderedElementsAre(4, 5));
  EXPECT_THAT(in_run({}), IsEmpty());
  EXPECT_THAT(located("x"), ElementsAre(5'997, 5'998));
  EXPECT_EQ(database->last_record("a", 0, 2), records[2]);
  EXPECT_THAT(database->request_tag_names("a", ""), ElementsAre("plan", "team"));
}

TEST_F(AnyStore, KeepsASegmentUntilOneOfItsRecordsIsWritten) {
  run.source = "serve";
  const std::int64_t next = ids_in_a_segment;
  database->save(run, one_result,
                 std::vector{Record{.id = 3, .tenant = "alice", .request_id = "x"},
                             Record{.id = next, .tenant = "bob", .trace_id = "x"}});
  database->save({.id = "b"}, one_result, std::vector{Record{.id = 5, .request_id = "x"}});
  Segments& segments = database->segments();
  ASSERT_EQ(segments.extents().size(), 1);
  EXPECT_EQ(std::pair(segments.extents()[0].first_id, segments.extents()[0].last_id),
            std::pair(3L, next));

  Segment segment{{.run = "a", .records = 2}, std::string("r\0\xFF", 3), "t", {id_entry("x", 3)}};
  segments.save(segment);
  EXPECT_THAT(segments.list(), IsEmpty());
  segment.info.records = 1;
  segments.save(segment);
  ASSERT_EQ(segments.list().size(), 1);
  std::string read;
  segments.read(std::vector{segments.list()[0].key}, true,
                [&](std::int64_t, std::string_view rows, std::string_view tags) {
                  read.append(rows).append(tags);
                });
  EXPECT_EQ(read, segment.rows + segment.tags);
  EXPECT_THAT(located("x"), ElementsAre(3, next));
  EXPECT_THAT(located("x", "alice", 1), ElementsAre(3));
  EXPECT_THAT(located("y"), IsEmpty());

  database->save(run, {}, std::vector{Record{.id = next + 1}});
  EXPECT_EQ(segments.list().size(), 1);
  database->save(run, {}, std::vector{Record{.id = 4, .response_id = "x"}});
  EXPECT_THAT(segments.list(), IsEmpty());
  EXPECT_THAT(located("x"), ElementsAre(3, 4, next));
}

TEST_F(AnyStore, WithdrawalsApplyInTheirOrder) {
  database->save(run, one_result, std::vector{good_record(0), good_record(1)});
  const auto withdrawal = [](std::int64_t id) { return Record{.id = id, .withdrawn = true}; };
  database->save(
      run, {},
      std::vector{withdrawal(0), failed_record(0), withdrawal(1), good_record(2), withdrawal(2)});
  EXPECT_EQ(records_of("a"), std::vector{failed_record(0)});
}

TEST_F(AnyStore, CopiesOnlyWhatItLacksAndEndsAnUnfinishedResult) {
  const auto other = Database::temporary();
  database->save(run, one_result, std::vector{good_record(0)});
  one_result[0].ending = StopReason::limit;
  other->save(run, one_result, std::vector{good_record(0), good_record(1)});
  EXPECT_EQ(database->copy_from(*other, run, one_result), 1);
  EXPECT_EQ(database->copy_from(*other, run, one_result), 0);
  EXPECT_EQ(database->results("a"), one_result);
}

TEST_F(AnyStore, PrunesEachRunByItsOwnRetention) {
  const WallTime at = wall_now();
  const auto add = [&](const std::string& id, std::optional<Duration> retention) {
    const tokenpace::Run own{.id = id, .started_at = at - 240h};
    database->save(own, one_result, {});
    database->set_retention(id, retention);
    database->save(own, {},
                   std::vector{Record{.id = 0, .started_at = at - 240h},
                               Record{.id = 1, .started_at = at - 2h}});
  };
  add("kept", std::nullopt);
  add("week", 168h);
  add("hours", 3h);
  add("gone", 1h);
  add("own", 1h);
  while (database->prune_expired("own", at) > 0) {
  }
  EXPECT_THAT(ids_of("kept"), ElementsAre(0, 1));
  EXPECT_THAT(ids_of("week"), ElementsAre(1));
  EXPECT_THAT(ids_of("hours"), ElementsAre(1));
  EXPECT_THAT(ids_of("own"), IsEmpty());
  EXPECT_TRUE(database->find("own") && !database->find("gone"));
}

TEST_F(AnyStore, KeepsTheStateAndTheAlertsOfARun) {
  database->save(run, one_result, std::vector{good_record(0)});
  database->save({.id = "b"}, {}, {});
  for (const char* json : {"1", "2"}) database->save_state("a", "watch", json);
  database->save_state("b", "watch", "3");
  EXPECT_EQ(database->state("a", "watch") + database->state("a", "other"), "2");
  EXPECT_THAT(database->state_names("a"), ElementsAre("watch"));
  EXPECT_THAT(database->states_of_other_runs("a", "watch"), ElementsAre("3"));
  run.command = "watch x";
  database->save_command(run);
  EXPECT_EQ(database->find("a"), run);

  for (const char* id : {"x", "y", "z"})
    database->save_alert("a", {id, run.started_at, "{}", true});
  for (const char* id : {"y", "z"}) database->save_alert("a", {id, run.started_at, "{}", false});
  using testing::Field;
  EXPECT_THAT(database->alerts("a", 1),
              ElementsAre(Field(&StoredAlert::id, "x"), Field(&StoredAlert::id, "z")));
  database->prune("a", run.started_at + 1s);
  EXPECT_THAT(database->alerts("a", 9), ElementsAre(Field(&StoredAlert::at, run.started_at)));
  EXPECT_THAT(ids_of("a"), IsEmpty());
}

}  // namespace
}  // namespace tokenpace::store
