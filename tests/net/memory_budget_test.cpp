#include "net/memory_budget.h"

#include <gtest/gtest.h>

#include <vector>

namespace tokenpace::net {
namespace {

using Use = MemoryBudget::Use;
constexpr std::size_t mebibyte = std::size_t{1} << 20U;

std::vector<Reservation> fill(MemoryBudget& budget, std::uint64_t tenant, std::size_t bytes,
                              Use use = Use::request) {
  std::vector<Reservation> held;
  for (Reservation next(&budget, tenant); next.try_resize(bytes, use); next = {&budget, tenant})
    held.push_back(std::move(next));
  return held;
}

TEST(MemoryBudget, OneTenantMayUseMostOfItAndLeavesRoomForTheNext) {
  MemoryBudget budget(1024 * mebibyte);
  const auto first = fill(budget, 1, 64 * mebibyte);
  EXPECT_EQ(first.size(), 14);
  const auto second = fill(budget, 2, 64 * mebibyte);
  EXPECT_EQ(second.size(), 1);
  EXPECT_TRUE(Reservation(&budget, 3).try_resize(32 * mebibyte, Use::request));
}

TEST(MemoryBudget, ATenantsLargeRequestsLeaveRoomForItsSmallOnesAndThoseForReplies) {
  MemoryBudget budget(1024 * mebibyte);
  const auto large = fill(budget, 1, 2 * mebibyte);
  const auto small = fill(budget, 1, mebibyte);
  const auto replies = fill(budget, 1, mebibyte, Use::reply);
  EXPECT_EQ(large.size(), 448);
  EXPECT_EQ(small.size(), 64);
  EXPECT_EQ(replies.size(), 32);
}

TEST(MemoryBudget, NoNumberOfTenantsPassesTheLimitOrStopsAnOrdinaryCall) {
  MemoryBudget budget(16 * mebibyte);
  std::vector<std::vector<Reservation>> held;
  held.reserve(100);
  for (std::uint64_t tenant = 0; tenant < 100; ++tenant)
    held.push_back(fill(budget, tenant, MemoryBudget::uncounted_bytes));
  EXPECT_LE(budget.used(), 16 * mebibyte);
  EXPECT_TRUE(Reservation(&budget, 0).try_resize(MemoryBudget::uncounted_bytes - 1, Use::request));
  held.clear();
  EXPECT_EQ(budget.used(), 0);
}

TEST(MemoryBudget, ARefusedReservationKeepsWhatItHad) {
  MemoryBudget budget(16 * mebibyte);
  Reservation memory(&budget, 1);
  ASSERT_TRUE(memory.try_resize(mebibyte, Use::request));
  EXPECT_FALSE(memory.try_resize(15 * mebibyte, Use::request));
  EXPECT_EQ(budget.used(), mebibyte);
  memory = {};
  EXPECT_EQ(budget.used(), 0);
}

}  // namespace
}  // namespace tokenpace::net
