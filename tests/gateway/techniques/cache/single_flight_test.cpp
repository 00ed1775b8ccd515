#include "gateway/techniques/cache/single_flight.h"

#include <gtest/gtest.h>

namespace tokenpace::gateway::cache {
namespace {

constexpr std::size_t window = Flights::window_bytes;

std::string read_all(Flights& flights, const Flights::Seat& seat) {
  std::string bytes;
  for (bool more = true; more;) {
    const Flights::News news = flights.read(seat);
    bytes += news.bytes;
    more = news.more;
  }
  return bytes;
}

TEST(Flights, AReplyTooLargeToKeepIsHeldOnlyUntilItsFollowersHaveIt) {
  Flights flights(8 * window, window);
  const Flights::Seat leader = flights.join("q", [] {});
  const Flights::Seat quick = flights.join("q", [] {});
  const Flights::Seat slow = flights.join("q", [] {});
  Flights::Flight& flight = *leader.flight;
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
  EXPECT_EQ(Flights::bytes_of(flight), "");

  flights.add(flight, "c");
  flights.end(flight, Flights::Stage::ended);
  EXPECT_EQ(read_all(flights, slow), "c");
}

TEST(Flights, AnEndedReplyCountsUntilItsLastFollowerLeaves) {
  Flights flights(10, 10);
  const auto keeps = [&](const std::string& key) {
    const Flights::Seat seat = flights.join(key, [] {});
    const bool kept = flights.add(*seat.flight, "123456");
    flights.end(*seat.flight, Flights::Stage::ended);
    return kept;
  };
  const Flights::Seat leader = flights.join("q", [] {});
  const Flights::Seat follower = flights.join("q", [] {});
  flights.add(*leader.flight, "123456");
  flights.end(*leader.flight, Flights::Stage::ended);
  EXPECT_FALSE(keeps("other"));
  flights.leave(follower);
  EXPECT_TRUE(keeps("other"));
}

}  // namespace
}  // namespace tokenpace::gateway::cache
