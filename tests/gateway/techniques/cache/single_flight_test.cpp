#include "gateway/techniques/cache/single_flight.h"

#include <gtest/gtest.h>

namespace tokenpace::gateway::cache {
namespace {

constexpr std::size_t window = SingleFlight::window_bytes;

std::string read_all(SingleFlight& single_flight, const SingleFlight::Participant& participant) {
  std::string bytes;
  for (bool more = true; more;) {
    const SingleFlight::Update update = single_flight.read(participant);
    bytes += update.bytes;
    more = update.more;
  }
  return bytes;
}

TEST(SingleFlight, AReplyTooLargeToKeepIsHeldOnlyUntilItsFollowersHaveIt) {
  SingleFlight single_flight(8 * window, window);
  const SingleFlight::Participant leader = single_flight.join("q", [] {});
  const SingleFlight::Participant quick = single_flight.join("q", [] {});
  const SingleFlight::Participant slow = single_flight.join("q", [] {});
  SingleFlight::Flight& flight = *leader.flight;
  const std::string first(window, 'a');
  EXPECT_TRUE(single_flight.add(flight, first));
  EXPECT_FALSE(single_flight.is_ahead(flight, [] {}));
  EXPECT_FALSE(single_flight.add(flight, "b"));
  EXPECT_EQ(single_flight.join("q", [] {}).follower, 0);

  bool may_go_on = false;
  EXPECT_EQ(read_all(single_flight, quick), first + "b");
  EXPECT_TRUE(single_flight.is_ahead(flight, [&] { may_go_on = true; }));
  EXPECT_EQ(read_all(single_flight, slow), first + "b");
  EXPECT_TRUE(may_go_on);
  EXPECT_EQ(SingleFlight::bytes_of(flight), "");

  single_flight.add(flight, "c");
  single_flight.end(flight, SingleFlight::Stage::ended);
  EXPECT_EQ(read_all(single_flight, slow), "c");
}

TEST(SingleFlight, AnEndedReplyCountsUntilItsLastFollowerLeaves) {
  SingleFlight single_flight(10, 10);
  const auto keeps = [&](const std::string& key) {
    const SingleFlight::Participant participant = single_flight.join(key, [] {});
    const bool kept = single_flight.add(*participant.flight, "123456");
    single_flight.end(*participant.flight, SingleFlight::Stage::ended);
    return kept;
  };
  const SingleFlight::Participant leader = single_flight.join("q", [] {});
  const SingleFlight::Participant follower = single_flight.join("q", [] {});
  single_flight.add(*leader.flight, "123456");
  single_flight.end(*leader.flight, SingleFlight::Stage::ended);
  EXPECT_FALSE(keeps("other"));
  single_flight.leave(follower);
  EXPECT_TRUE(keeps("other"));
}

}  // namespace
}  // namespace tokenpace::gateway::cache
