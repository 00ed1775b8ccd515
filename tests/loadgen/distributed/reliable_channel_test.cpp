// Tests of message delivery between ranks.
#include "loadgen/distributed/reliable_channel.h"

#include <gtest/gtest.h>

#include <array>

#include "base/random.h"

namespace tokenpace::distributed {
namespace {

TEST(ReliableChannel, DeliversEachMessageOnceAndInOrderOverALinkThatLosesAndRepeats) {
  Random random(7);
  std::array<ReliableChannel, 2> ends;
  std::array<std::vector<std::string>, 2> sent;
  std::array<std::vector<std::string>, 2> got;
  Instant at{1h};
  for (int step = 0; step < 20'000; ++step, at += 50ms) {
    const std::size_t from = step % 2;
    if (step < 4'000) ends.at(from).send(sent.at(from).emplace_back(std::to_string(step)));
    if (random.chance(0.01)) ends.at(from).resend();
    const std::optional<Packet> packet = ends.at(from).next_packet(at);
    if (!packet || random.chance(0.3)) continue;
    for (int copies = random.chance(0.2) ? 2 : 1; copies > 0; --copies) {
      for (std::string& each : ends.at(1 - from).take(packet_in(to_text(*packet)).value(), at))
        got.at(from).push_back(std::move(each));
    }
  }
  EXPECT_EQ(got, sent);
  EXPECT_TRUE(ends[0].unconfirmed().empty() && ends[1].unconfirmed().empty());
}

TEST(ReliableChannel, KeepsOnlySoMuchUnderWayAndStillShowsThatItIsAlive) {
  ReliableChannel line;
  const Instant at{1h};
  for (int i = 0; i < 5; ++i)
    line.send(std::string(ReliableChannel::most_bytes_under_way / 2, 'x'));
  EXPECT_EQ(line.next_packet(at).value().messages.size(), 2);
  EXPECT_FALSE(line.next_packet(at + ReliableChannel::heartbeat - 1ns));
  EXPECT_TRUE(line.next_packet(at + ReliableChannel::heartbeat).value().messages.empty());

  line.take({.received = 1}, at + 200ms);
  const Packet next = line.next_packet(at + 200ms).value();
  EXPECT_EQ(next.first, 2);
  EXPECT_EQ(next.messages.size(), 1);
}

TEST(ReliableChannel, PassesOverWhatIsNoPacket) {
  for (const char* text : {"", "1 2 3 4", "1 2 3 4 x", "1 2 3 -4 5", "1 2 3 4 5 6"})
    EXPECT_FALSE(packet_in(text)) << text;
}

}  // namespace
}  // namespace tokenpace::distributed
