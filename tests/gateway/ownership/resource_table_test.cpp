#include "gateway/ownership/resource_table.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "base/hash.h"
#include "base/random.h"
#include "gateway/ownership/resource_store.h"

namespace tokenpace::gateway {
namespace {

constexpr std::uint64_t alice = 1, bob = 2;

ResourceChanges add_one(ResourceTable& table, const Resource& resource) {
  return table.add(std::array{resource});
}

TEST(ResourceTable, AFloodPushesOutOnlyTheFloodersOwnResponses) {
  ResourceTable table(10);
  add_one(table, {.id = 1, .owner = alice});
  add_one(table, {.id = 2, .owner = bob, .lasting = true});
  for (std::uint64_t id = 100; id < 1'000; ++id) add_one(table, {.id = id, .owner = bob});
  EXPECT_EQ(table.all().size(), 10U);
  EXPECT_EQ(table.find(1, alice).kind, Ownership::Kind::own);
  EXPECT_EQ(table.find(1, bob).kind, Ownership::Kind::foreign);
  EXPECT_EQ(table.find(2, bob).kind, Ownership::Kind::own);
  EXPECT_EQ(table.find(992, bob).kind, Ownership::Kind::own);
  EXPECT_EQ(table.find(991, bob).kind, Ownership::Kind::unknown);
}

TEST(ResourceTable, AnIdThatATargetGivesOutAgainIsTheNewOwnersThere) {
  ResourceTable table;
  add_one(table, {.id = 1, .owner = alice, .target = 7, .created_us = 1});
  add_one(table, {.id = 1, .owner = bob, .target = 8, .created_us = 2});
  EXPECT_EQ(table.find(1, alice).kind, Ownership::Kind::own);
  EXPECT_EQ(table.find(1, alice).target, 7U);
  add_one(table, {.id = 1, .owner = bob, .target = 7, .created_us = 3});
  EXPECT_EQ(table.find(1, alice).kind, Ownership::Kind::replaced);
  EXPECT_EQ(table.find(1, bob).kind, Ownership::Kind::own);
}

class StoredResources : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::size_t count_after_restart() {
    ResourceTable table;
    const ResourceStore store(path, table, log);
    return table.all().size();
  }

  std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("tokenpace-" + std::to_string(fresh_seed()));
  std::string path = folder / "ids";
  telemetry::Log log{STDERR_FILENO, telemetry::Log::Detail::events};
};

TEST_F(StoredResources, TheFileHoldsWhatTheTableDoesAndNoMore) {
  {
    ResourceTable table(5);
    ResourceStore store(path, table, log);
    for (std::uint64_t id = 1; id <= 50; ++id)
      store.save(add_one(table, {.id = ~id, .owner = alice, .created_us = 1}));
  }
  EXPECT_EQ(count_after_restart(), 5U);
}

TEST_F(StoredResources, AFileThatIsDeletedIsWrittenAgain) {
  {
    ResourceTable table;
    ResourceStore store(path, table, log);
    store.save(add_one(table, {.id = 1, .owner = alice}));
    std::filesystem::remove(path);
  }
  EXPECT_EQ(count_after_restart(), 1U);
}

// The file and Redis hold these hashes, so they must stay the same in every release.
TEST(ResourceTable, TheHashOfAnIdNeverChanges) { EXPECT_EQ(hash_of("abc"), 0x78af5f94892f3950U); }

}  // namespace
}  // namespace tokenpace::gateway
