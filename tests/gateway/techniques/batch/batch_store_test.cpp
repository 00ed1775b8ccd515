#include "gateway/techniques/batch/batch_store.h"

#include <gmock/gmock.h>

#include <filesystem>

namespace tokenpace::gateway::batch {
namespace {

class StoredBatches : public testing::Test {
 protected:
  StoredBatches() { std::filesystem::create_directories(folder); }
  ~StoredBatches() override { std::filesystem::remove_all(folder); }

  std::filesystem::path folder = std::filesystem::temp_directory_path() / new_id("tokenpace-");
};

TEST_F(StoredBatches, AnOwnerWhoStoresMoreThanIsFreeHasNoSpaceAndAnotherHas) {
  BatchStore batch_store(folder / "batches");
  const auto free = static_cast<std::int64_t>(std::filesystem::space(folder).available);
  EXPECT_TRUE(batch_store.has_space("a", 1'000));
  batch_store.add_file({.id = "f", .owner = "a", .bytes = 2 * free}, "");
  EXPECT_FALSE(batch_store.has_space("a", 1'000));
  EXPECT_TRUE(batch_store.has_space("b", 1'000));
}

TEST_F(StoredBatches, FilesAreListedInPagesEitherWay) {
  BatchStore batch_store(folder / "batches");
  for (const char* id : {"1", "2", "3", "4"})
    batch_store.add_file({.id = id, .owner = "a", .purpose = *id == '2' ? "other" : "batch"}, "");
  batch_store.add_file({.id = "5", .owner = "b", .purpose = "batch"}, "");
  const auto ids = [&](const BatchStore::Listing& listing) {
    std::string found;
    for (const File& file : batch_store.files("a", listing)) found += file.id;
    return found;
  };
  EXPECT_EQ(ids({.most = 3}), "432");
  EXPECT_EQ(ids({.purpose = "batch", .after = "4", .most = 9}), "31");
  EXPECT_EQ(ids({.after = "1", .oldest_first = true, .most = 2}), "23");
  EXPECT_EQ(ids({.after = "5", .oldest_first = true, .most = 9}), "1234");
}

}  // namespace
}  // namespace tokenpace::gateway::batch
