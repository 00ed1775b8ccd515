#include "gateway/cluster/replica_count.h"

#include <gtest/gtest.h>

namespace tokenpace::gateway {
namespace {

TEST(ReplicaCount, OutlastsAnOutageUntilTheOthersHaveHadTimeToReport) {
  ReplicaCount count("/dev/null", 3s);
  const Instant at{1h};
  EXPECT_EQ(count.update(2, true, at), 0);
  EXPECT_EQ(count.update(2, false, at + 1s), 2);
  EXPECT_EQ(count.update(0, false, at + 60s), 2);
  EXPECT_EQ(count.update(1, true, at + 63s), 1);
  EXPECT_EQ(count.update(1, true, at + 64s), 0);
  EXPECT_EQ(count.others(), 1);
}

}  // namespace
}  // namespace tokenpace::gateway
