// Tests of the background writer, for a benchmark and for live traffic.
#include "store/writer.h"

#include <filesystem>

#include "store/import/results_file.h"
#include "store/sqlite/connection.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::store {
namespace {

class Writing : public testing::Test {
 protected:
  static std::vector<Record> some(std::int64_t from, std::int64_t count) {
    std::vector<Record> records;
    for (std::int64_t id = from; id < from + count; ++id) records.push_back(good_record(id));
    return records;
  }
  static void wait_until(const std::function<bool()>& condition) {
    for (const Instant deadline = now() + 20s; !condition(); std::this_thread::sleep_for(5ms))
      ASSERT_LT(now(), deadline);
  }

  [[nodiscard]] std::int64_t stored() const {
    return Database::open(path)->counts(run.id).requests;
  }
  void refuse_records() const {
    sqlite::Connection(path).run(
        "CREATE TRIGGER refuse BEFORE INSERT ON records BEGIN SELECT raise(FAIL, 'refused'); END");
  }
  Writer::LiveTraffic live(std::int64_t capacity = 1'000) {
    const auto report = [this](const WriterEvent& event) {
      const std::scoped_lock lock(mutex);
      events.push_back(event);
    };
    return {.report = report, .capacity = capacity};
  }

  Scratch scratch;
  std::string path = scratch.file("runs.db", "");
  std::string records_path = scratch.file("records.jsonl", "");
  tokenpace::Run run{.id = "a", .source = "bench", .started_at = wall_now()};
  ResultInfo result{.conditions = {.target = "t"}};
  std::mutex mutex;
  std::vector<WriterEvent> events;
};

TEST_F(Writing, ABenchmarkGoesToTheStoreAndTheFileWithItsLatestEnding) {
  Writer writer(run, path, Writer::Benchmark{.records_path = records_path});
  writer.add(result);
  for (std::int64_t id = 0; id < 100; id += 10) writer.add(some(id, 10));
  result.ending = StopReason::decided;
  writer.add(result);
  EXPECT_THAT(writer.finish(), IsEmpty());
  EXPECT_EQ(stored(), 100);
  EXPECT_EQ(Database::open(path)->results(run.id), std::vector{result});
  EXPECT_EQ(imports::read_results_file(records_path)->counts(run.id).requests, 100);
}

TEST_F(Writing, ABenchmarkIsCommittedAsItGoes) {
  Writer writer(run, path, Writer::Benchmark{});
  writer.add(result);
  wait_until([&] { return !Database::open(path)->results(run.id).empty(); });
  writer.add(some(0, 3));
  wait_until([&] { return stored() == 3; });
}

TEST_F(Writing, ALockedStoreNeitherBlocksABenchmarkNorCostsItARecord) {
  Writer writer(run, path, Writer::Benchmark{.capacity = 50});
  std::int64_t added = 0;
  sqlite::Connection(path).write([&] {
    writer.add(result);
    EXPECT_FALSE(writer.full());
    while (!writer.full()) writer.add(some(added++, 1));
    writer.add(some(added, 500));
  });
  EXPECT_THAT(writer.finish(), IsEmpty());
  EXPECT_EQ(stored(), added + 500);
  EXPECT_EQ(writer.dropped(), 0);
}

TEST_F(Writing, TheFileGoesOnWhenTheStoreFails) {
  Writer writer(run, path, Writer::Benchmark{.records_path = records_path});
  refuse_records();
  writer.add(result);
  writer.add(some(0, 5));
  const std::vector<Error> errors = writer.finish();
  ASSERT_EQ(errors.size(), 1);
  EXPECT_THAT(errors[0].what(), HasSubstr("refused"));
  EXPECT_EQ(imports::read_results_file(records_path)->counts(run.id).requests, 5);
}

TEST_F(Writing, TheFileOfAResumedRunBeginsWithWhatWasStored) {
  Database::open(path)->save(run, {&result, 1}, some(0, 4));
  Writer writer(run, path, Writer::Benchmark{.records_path = records_path});
  writer.add(some(4, 2));
  EXPECT_THAT(writer.finish(), IsEmpty());
  EXPECT_EQ(imports::read_results_file(records_path)->counts(run.id).requests, 6);
}

TEST_F(Writing, RefusesAFileThatIsTheStoreAndAStoreThatIsNone) {
  EXPECT_THAT(error_from([&] { const Writer writer(run, path, Writer::Benchmark{path}); }),
              HasSubstr("the database itself"));
  const std::string notes = scratch.file("notes", std::string(200, 'n'));
  EXPECT_THAT(error_from([&] { const Writer writer(run, notes, live()); }),
              HasSubstr("not a database"));
}

TEST_F(Writing, LiveTrafficDropsTheRecordsOfTheSenderThatFloodsALockedStore) {
  constexpr Writer::Sender busy = 1, quiet = 2;
  Writer writer(run, path, live(100));
  std::int64_t added = 0;
  sqlite::Connection(path).write([&] {
    writer.add(result);
    while (writer.dropped(busy) < 30) writer.add(some(added++, 1), busy);
    writer.add(some(added, 10), quiet);
  });
  writer.finish();
  EXPECT_EQ(writer.dropped(quiet), 0);
  EXPECT_EQ(writer.dropped(), 30);
  EXPECT_EQ(stored(), added + 10 - 30);
  ASSERT_THAT(events, Not(IsEmpty()));
  EXPECT_EQ(events[0].kind, WriterEvent::Kind::records_dropped);
  EXPECT_EQ(events[0].cause, "");
}

TEST_F(Writing, LiveTrafficCountsAFailedWriteAndTriesTheStoreAgain) {
  Writer writer(run, path, live());
  refuse_records();
  writer.add(result);
  writer.add(some(0, 7), 1);
  wait_until([&] { return writer.dropped(1) == 7; });
  sqlite::Connection(path).run("DROP TRIGGER refuse");
  writer.add(some(7, 2), 1);
  writer.end_results(StopReason::limit);
  EXPECT_THAT(writer.finish(), IsEmpty());
  EXPECT_EQ(stored(), 2);
  EXPECT_EQ(Database::open(path)->results(run.id).at(0).ending, StopReason::limit);
  ASSERT_EQ(events.size(), 1);
  EXPECT_EQ(events[0].records, 7);
  EXPECT_THAT(events[0].cause, HasSubstr("refused"));
}

TEST_F(Writing, LiveTrafficBringsBackItsRunAndSaysWhatAReplacedStoreHeld) {
  Writer writer(run, path, live());
  writer.add(result);
  writer.add(some(0, 3));
  wait_until([&] { return stored() == 3; });
  std::filesystem::remove(path);
  writer.add(some(3, 1));
  writer.finish();
  EXPECT_EQ(stored(), 1);
  EXPECT_EQ(Database::open(path)->results(run.id), std::vector{result});
  ASSERT_EQ(events.size(), 1);
  EXPECT_EQ(events[0].kind, WriterEvent::Kind::store_replaced);
  EXPECT_EQ(events[0].records, 3);
}

TEST_F(Writing, LiveTrafficPrunesOnlyRunsThatHaveARetention) {
  const auto database = Database::open(path);
  for (const char* id : {"expired", "benchmark"})
    database->save({.id = id}, {&result, 1}, some(0, 3));
  database->set_retention("expired", 1h);
  Writer(run, path, live()).finish();
  EXPECT_FALSE(database->find("expired"));
  EXPECT_EQ(database->counts("benchmark").requests, 3);
  EXPECT_FALSE(database->find(run.id)) << "a gateway that had no traffic leaves no run";
}

}  // namespace
}  // namespace tokenpace::store
