// Tests of the store's files on disk.
#include "store/sqlite/database_file.h"

#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "base/random.h"
#include "store/sqlite/connection.h"
#include "store/writer.h"
#include "support/expect.h"

namespace tokenpace::store {
namespace {

namespace fs = std::filesystem;

class StoreFiles : public testing::Test {
 protected:
  void TearDown() override {
    ::umask(usual_umask);
    fs::remove_all(folder);
  }

  static unsigned mode_of(const fs::path& file) {
    return static_cast<unsigned>(fs::status(file).permissions());
  }
  void add(Database& database, std::int64_t id) const {
    database.save(run, std::array{ResultInfo{}}, std::array{Record{.id = id}});
  }
  [[nodiscard]] std::int64_t records_in(const std::string& file) const {
    const auto database = Database::open_existing(file);
    EXPECT_EQ(sqlite::Connection::to_existing(file).number(
                  "SELECT integrity_check = 'ok' FROM pragma_integrity_check"),
              1);
    return database->counts(run.id).requests;
  }

  mode_t usual_umask = ::umask(0);
  fs::path folder = fs::temp_directory_path() / ("tokenpace-" + std::to_string(fresh_seed()));
  std::string path = folder / "inner" / "runs.db";
  tokenpace::Run run{.id = "a", .source = "serve", .started_at = wall_now()};
};

TEST_F(StoreFiles, AreMadeForTheirOwnerAloneWhateverTheUmask) {
  for (const mode_t mask : {0U, 022U, 0277U}) {
    fs::remove_all(folder);
    ::umask(mask);
    const auto database = Database::open(path);
    add(*database, 0);
    for (const char* suffix : {"", "-wal", "-shm"})
      EXPECT_EQ(mode_of(path + suffix), 0600U) << suffix;
    EXPECT_EQ(mode_of(folder), 0700U);
    EXPECT_EQ(mode_of(folder / "inner"), 0700U);
  }
}

TEST_F(StoreFiles, AFolderThatExistsKeepsItsModeAndALinkIsFollowed) {
  fs::create_directories(folder / "inner");
  fs::create_symlink(folder / "real.db", path);
  EXPECT_TRUE(Database::open(path)->try_lock(run.id));
  EXPECT_EQ(mode_of(folder / "inner"), 0777U);
  EXPECT_EQ(mode_of(folder / "real.db"), 0600U);
  EXPECT_EQ(mode_of(folder / "real.db-watch"), 0600U);
}

TEST_F(StoreFiles, AWriterEndsPublicAccessAndKeepsWhatAGroupWasGiven) {
  const auto holder = Database::open(path);
  for (const auto& [before, after] :
       {std::pair{0644U, 0600U}, {0666U, 0600U}, {0664U, 0660U}, {0640U, 0640U}}) {
    for (const char* suffix : {"", "-wal", "-shm"}) ::chmod((path + suffix).c_str(), before);
    EXPECT_TRUE(Database::open_existing(path));
    EXPECT_EQ(mode_of(path), before);
    const auto writer = Database::open(path);
    for (const char* suffix : {"", "-wal", "-shm"}) EXPECT_EQ(mode_of(path + suffix), after);
  }
}

TEST_F(StoreFiles, ADeletedFileIsMadeAgainForEveryWriter) {
  for (const fs::path& deleted : {fs::path(path), folder}) {
    const auto one = Database::open(path);
    const auto other = Database::open(path);
    add(*one, 0);
    EXPECT_FALSE(one->reopen_if_replaced());
    fs::remove_all(deleted);
    EXPECT_EQ(one->reopen_if_replaced()->counts(run.id).requests, 1);
    add(*one, 1);
    EXPECT_TRUE(other->reopen_if_replaced());
    add(*other, 2);
    EXPECT_EQ(records_in(path), 2);
    one->remove(run.id);
  }
}

TEST_F(StoreFiles, ARenamedFileKeepsItsRecordsAndItsSuccessorIsUnharmed) {
  const std::string old = folder / "old.db";
  const std::string next = folder / "next.db";
  const auto database = Database::open(path);
  for (std::int64_t id = 0; id < 3; ++id) add(*database, id);
  {
    const auto successor = Database::open(next);
    add(*successor, 10);
  }
  fs::rename(path, old);
  fs::rename(next, path);
  EXPECT_TRUE(database->reopen_if_replaced());
  add(*database, 3);
  EXPECT_EQ(records_in(old), 3);
  EXPECT_EQ(records_in(path), 2);
}

TEST_F(StoreFiles, AFileThatIsNoStoreIsLeftAloneUntilItGoes) {
  const auto database = Database::open(path);
  fs::remove(path);
  std::ofstream(path) << "Somebody's notes, which are long enough to be read as a header.";
  EXPECT_THROW(database->reopen_if_replaced(), Error);
  fs::remove(path);
  EXPECT_TRUE(database->reopen_if_replaced());
}

TEST_F(StoreFiles, ABenchmarkIsStoredWholeThoughItsFileWasDeleted) {
  {
    const auto before = Database::open(path);
    add(*before, 0);
  }
  Writer writer(run, path, Writer::Benchmark{});
  fs::remove(path);
  writer.add(std::vector{Record{.id = 1}});
  EXPECT_TRUE(writer.finish().empty());
  EXPECT_EQ(records_in(path), 2);
}

}  // namespace
}  // namespace tokenpace::store
