// Tests of the file that records who owns each resource.
#include "store/resource_file.h"

#include "store/sqlite/connection.h"
#include "support/expect.h"

namespace tokenpace::store {
namespace {

TEST(ResourceFile, ReadsEachRowOnceWhoeverAddedIt) {
  const Scratch scratch;
  const std::string path = scratch.file("ids", "");
  const std::vector<Resource> two{{UINT64_MAX, 2, 3, 4, true}, {5, 6, 7, 8, false}};
  ResourceFile file(path);
  file.open_nonblocking()->add(two);
  EXPECT_EQ(file.read_more(), two);
  file.add(two);
  EXPECT_THAT(file.read_more(), IsEmpty());
  file.remove({two.data(), 1});
  EXPECT_THAT(ResourceFile(path).read_more(), ElementsAre(two[1]));
}

TEST(ResourceFile, ItsNonblockingHandleDoesNotWaitForALock) {
  const Scratch scratch;
  const std::string path = scratch.file("ids", "");
  const auto handle = ResourceFile(path).open_nonblocking();
  sqlite::Connection(path).write([&] {
    EXPECT_THAT(error_from([&] { handle->add(std::array{Resource{}}); }), HasSubstr("locked"));
  });
}

TEST(ResourceFile, RefusesANewerFormat) {
  const Scratch scratch;
  const std::string path = scratch.file("ids", "");
  sqlite::Connection(path).run("PRAGMA user_version=2");
  EXPECT_THAT(error_from([&] { const ResourceFile file(path); }), HasSubstr("newer tokenpace"));
}

}  // namespace
}  // namespace tokenpace::store
