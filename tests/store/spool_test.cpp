// Tests of the file in which writes wait for a store that is away.
#include "store/spool.h"

#include <atomic>

#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::store {
namespace {

class Spooling : public testing::Test {
 protected:
  Spool::Settings settings(const std::string& run_id) {
    return {.run_id = run_id, .path = spool_path, .open = [this] {
              if (away) throw Error("it is away.", "", ExitStatus::no_result);
              return Database::open(path);
            }};
  }
  static void add(Spool& spool, const std::string& run_id, const std::vector<Record>& records) {
    spool.add({.run = {.id = run_id, .source = "serve"}, .results = {{}}},
              std::vector{std::span(records)});
  }

  Scratch scratch;
  std::string path = scratch.file("runs.db", ""), spool_path = scratch.file("spool", "");
  std::atomic<bool> away = true;
};

TEST_F(Spooling, WhatOneProcessLeftIsSentByTheNextInOrder) {
  {
    Spool first(settings("a"), nullptr);
    add(first, "a", {good_record(0), good_record(1)});
    add(first, "a", {{.id = 0, .withdrawn = true}, failed_record(0)});
    EXPECT_THAT(error_from([&] { first.flush(1ms); }), HasSubstr("4 records could not be sent"));
  }
  away = false;
  Spool second(settings("b"), nullptr);
  add(second, "b", {good_record(0)});
  second.flush(60s);
  const auto database = Database::open(path);
  std::vector<Record> stored;
  database->for_each_record("a", 0, [&](const Record& record) { stored.push_back(record); });
  EXPECT_EQ(stored, (std::vector{failed_record(0), good_record(1)}));
  EXPECT_EQ(database->find("last").value().id, "b");
}

TEST_F(Spooling, AFullFileRefusesMoreUntilTheStoreIsBack) {
  Spool::Settings small = settings("a");
  small.most_bytes = 100'000;
  Spool spool(small, nullptr);
  std::int64_t taken = 0;
  const auto fill = [&] {
    for (; taken < 10'000; ++taken) add(spool, "a", {good_record(taken)});
  };
  EXPECT_THAT(error_from(fill), HasSubstr("is full"));
  away = false;
  spool.flush(60s);
  add(spool, "a", {good_record(taken)});
  spool.flush(60s);
  EXPECT_EQ(Database::open(path)->counts("a").requests, taken + 1);
}

}  // namespace
}  // namespace tokenpace::store
