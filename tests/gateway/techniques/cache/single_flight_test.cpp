#include "gateway/techniques/cache/single_flight.h"

#include <gtest/gtest.h>

namespace tokenpace::gateway::cache {
namespace {

constexpr std::size_t window = SingleFlight::window_bytes;

std::string read_all(SingleFlight& flights, const SingleFlight::Seat& seat) {
  std::string bytes;
  for (bool more = true; more;) {
    const SingleFlight::News news = flights.read(seat);
    bytes += news.bytes;
    more = news.more;
  }
  return bytes;
}

TEST(SingleFlight, AReplyTooLargeToKeepIsHeldOnlyUntilItsFollowersHaveIt) {
  SingleFlight flights(8 * window, window);
  const SingleFlight::Seat leader = flights.join("q", [] {});
  const SingleFlight::Seat quick = flights.join("q", [] {});
  const SingleFlight::Seat slow = flights.join("q", [] {});
  SingleFlight::Flight& flight = *leader.flight;
  const std::string first(window, 'a');
  EXPECT_TRUE(flights.add(flight, first));
  EXPECT_FALSE(flights.is_ahead(flight, [] {}));
  EXPECT_FALSE(flights.add(flight, "b"));
  EXPECT_EQ(flights.join("q", [] {}).follower, 0);

  bool may_go_on = false;
  EXPECT_EQ(read_all(flights, quick), first + "b");
  EXPECT_TRUE(flights.is_ahead(flight, [&] { may_go_on = true; }));
  EXPECT_EQ(read_all(flights, slow), first + "b");
  EXPECT_TRUE(may_go_on);
  EXPECT_EQ(SingleFlight::bytes_of(flight), "");

  flights.add(flight, "c");
  flights.end(flight, SingleFlight::Stage::ended);
  EXPECT_EQ(read_all(flights, slow), "c");
}

TEST(SingleFlight, AnEndedReplyCountsUntilItsLastFollowerLeaves) {
  SingleFlight flights(10, 10);
  const auto keeps = [&](const std::string& key) {
    const SingleFlight::Seat seat = flights.join(key, [] {});
    const bool kept = flights.add(*seat.flight, "123456");
    flights.end(*seat.flight, SingleFlight::Stage::ended);
    return kept;
  };
  const SingleFlight::Seat leader = flights.join("q", [] {});
  const SingleFlight::Seat follower = flights.join("q", [] {});
  flights.add(*leader.flight, "123456");
  flights.end(*leader.flight, SingleFlight::Stage::ended);
  EXPECT_FALSE(keeps("other"));
  flights.leave(follower);
  EXPECT_TRUE(keeps("other"));
}

}  // namespace
}  // namespace tokenpace::gateway::cache
