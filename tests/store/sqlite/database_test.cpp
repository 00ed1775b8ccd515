// Tests of the store as an SQLite file.
#include "store/database.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/random.h"
#include "store/sqlite/connection.h"
#include "store/sqlite/network_disk.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::store {
namespace {

namespace fs = std::filesystem;

class Store : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }

  [[nodiscard]] std::string bytes() const {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return text.str();
  }

  static std::vector<Record> records_of(const Database& database, const std::string& id,
                                        std::int64_t result = 0) {
    std::vector<Record> records;
    database.for_each_record(id, result, [&](const Record& record) { records.push_back(record); });
    return records;
  }

  fs::path folder = fs::temp_directory_path() / ("tokenpace-" + std::to_string(fresh_seed()));
  std::string path = folder / "runs.db";
  tokenpace::Run run{
      .id = "a", .source = "bench", .started_at = wall_now(), .tags = {{"k", "é \"v\""}}};
};

// Makes a folder read-only for as long as it lasts. Root may write anywhere, so it stops being
// root.
class ReadOnly {
 public:
  explicit ReadOnly(fs::path folder) : folder_(std::move(folder)) {
    fs::permissions(folder_, fs::perms{0555});
    constexpr uid_t nobody = 65'534;
    if (was_root_) std::ignore = ::seteuid(nobody);
  }
  ~ReadOnly() {
    if (was_root_) std::ignore = ::seteuid(0);
    std::error_code ignored;
    fs::permissions(folder_, fs::perms{0755}, ignored);
  }
  ReadOnly(const ReadOnly&) = delete;
  ReadOnly& operator=(const ReadOnly&) = delete;

 private:
  fs::path folder_;
  bool was_root_ = ::geteuid() == 0;
};

TEST_F(Store, IsReadInAFolderThatCannotBeWritten) {
  const fs::path copy = folder / "a copy? 100%";
  fs::create_directories(copy);
  {
    const auto database = Database::open(path);
    database->save(run, std::vector{ResultInfo{}}, std::vector{Record{}});
    // Root reads it as another user.
    for (const char* name : {"runs.db", "runs.db-wal"})
      fs::permissions(folder / name, fs::perms{0644});
    // As a backup of a store in use has it: the run is only in the log, and there is no index.
    for (const char* name : {"runs.db", "runs.db-wal"}) fs::copy(folder / name, copy / name);
  }
  for (const fs::path& place : {folder, copy}) {
    const ReadOnly locked(place);
    if (::faccessat(AT_FDCWD, place.c_str(), W_OK, AT_EACCESS) == 0)
      GTEST_SKIP() << "this user may write anywhere";
    auto database = Database::open_existing(place / "runs.db");
    if (!database) FAIL() << place;
    EXPECT_EQ(records_of(*database, "a").size(), 1) << place;
    EXPECT_THAT(error_from([&] { database->remove("a"); }), HasSubstr("readonly"));
  }
}

TEST_F(Store, OnANetworkGivesUpItsWriteAheadLogAndKeepsItsRuns) {
  constexpr std::uint32_t nfs = 0x6969, lustre = 0x0BD00BD0, ext4 = 0xEF53;
  EXPECT_TRUE(sqlite::is_network_file_system(nfs) && sqlite::is_network_file_system(lustre));
  EXPECT_FALSE(sqlite::is_network_file_system(ext4));
  auto database = Database::open(path);
  database->save(run, std::vector{ResultInfo{}}, std::vector{Record{}});
  database.reset();
  sqlite::Connection(path).choose_journal(true);
  database = Database::open(path);
  database->save(run, {}, std::vector{Record{.id = 1}});
  EXPECT_FALSE(fs::exists(path + "-wal") || fs::exists(path + "-shm"));
  EXPECT_EQ(records_of(*Database::open(path), "a").size(), 2);
}

TEST_F(Store, ABatchThatFailsLeavesNothingOfItself) {
  const auto database = Database::open(path);
  database->save(run, {}, std::vector{good_record(0)});
  EXPECT_THROW(database->save(run, {}, std::vector{good_record(1), good_record(0)}), Error);
  EXPECT_EQ(records_of(*database, "a"), std::vector{good_record(0)});
}

TEST_F(Store, ADeletedRunLeavesNoRow) {
  const auto database = Database::open(path);
  database->save(run, {}, std::vector{good_record(0), failed_record(1)});
  database->save({.id = "b"}, {}, std::vector{good_record(0)});
  database->remove("b");
  EXPECT_EQ(database->runs(), std::vector{run});
  EXPECT_EQ(database->counts("a").failed, 1);
  EXPECT_EQ(sqlite::Connection(path).number("SELECT count(*) FROM records"), 2);
}

TEST_F(Store, RefusesANewerFormatUntouched) {
  Database::open(path)->save(run, {}, {});
  sqlite::Connection(path).run("PRAGMA user_version=99");
  const std::string before = bytes();
  EXPECT_THAT(error_from([&] { const auto opened = Database::open(path); }),
              HasSubstr("newer tokenpace"));
  EXPECT_EQ(bytes(), before);
}

TEST_F(Store, RefusesOtherFilesUntouched) {
  sqlite::Connection(path).run("CREATE TABLE theirs (x)");
  const std::string before = bytes();
  EXPECT_THAT(error_from([&] { const auto opened = Database::open(path); }),
              HasSubstr("another program's"));
  EXPECT_EQ(bytes(), before);

  const std::string notes(200, 'n');
  std::ofstream(path) << notes;
  EXPECT_THAT(error_from([&] { const auto opened = Database::open(path); }),
              HasSubstr("not a database"));
  EXPECT_EQ(bytes(), notes);
}

}  // namespace
}  // namespace tokenpace::store
