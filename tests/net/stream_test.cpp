#include "net/stream.h"

#include <poll.h>

#include <array>

#include "net/resolver.h"
#include "support/expect.h"

namespace tokenpace::net {
namespace {

void wait_until_readable(int descriptor) {
  pollfd entry{.fd = descriptor, .events = POLLIN};
  ASSERT_EQ(::poll(&entry, 1, 60'000), 1);
}

// A loopback connection whose near end is a Stream, and whose far end the test writes to.
struct Link : Stream::Listener {
  Link(Loop& loop, std::function<void(Link&)> callback) : on_read(std::move(callback)) {
    Socket listener;
    Socket near;
    EXPECT_EQ(listener.listen(resolve("127.0.0.1", 0).addresses.at(0)), 0);
    EXPECT_EQ(near.start_connect(resolve("127.0.0.1", listener.local_port()).addresses.at(0)), 0);
    wait_until_readable(listener.descriptor());
    EXPECT_EQ(listener.accept(far), 0);
    descriptor = near.descriptor();
    stream = std::make_unique<Stream>(loop, std::move(near), *this);
    stream->begin_timing();
  }

  void deliver(std::string_view text) const {
    EXPECT_EQ(far.send(text).bytes, text.size());
    wait_until_readable(descriptor);
  }

  void on_bytes(std::string_view /*bytes*/, const Arrival& when) override {
    arrival = when;
    on_read(*this);
  }
  void on_closed(const std::string& /*error*/, const Arrival& /*when*/) override {}

  std::function<void(Link&)> on_read;
  Socket far;
  int descriptor = -1;
  std::unique_ptr<Stream> stream;
  Arrival arrival;
};

TEST(Stream, SocketsThatAwaitAFirstTokenAreServedFirst) {
  Loop loop;
  std::vector<Link*> order;
  const auto note = [&](Link& link) {
    order.push_back(&link);
    if (order.size() == 3) loop.stop();
  };
  std::array links{Link(loop, note), Link(loop, note), Link(loop, note)};
  links[2].stream->set_attention(Attention::urgent);
  for (const Link& link : links) link.deliver("x");
  loop.run();
  EXPECT_EQ(order.at(0), &links[2]);
}

#ifdef __linux__
TEST(Stream, ALateReadKeepsTheKernelsTimeAndKnowsWhenItTookSeveralPackets) {
  Loop loop;
  Link link(loop, [&](Link& /*link*/) { loop.stop(); });
  link.stream->set_attention(Attention::urgent);
  // The kernel turns stamping on a moment after the first socket asks for it.
  const Instant give_up = now() + 60s;
  do {
    link.deliver("x");
    loop.run();
  } while (!link.arrival.stamped && now() < give_up);

  constexpr Duration conversion_error = 10us;
  const Instant before = now();
  link.deliver("one packet");
  const Instant delivered = now();
  while (now() < delivered + 2ms) {
  }
  loop.run();
  EXPECT_GE(link.arrival.at, before - conversion_error);
  EXPECT_LE(link.arrival.at, delivered + conversion_error);
  EXPECT_EQ(link.arrival.earliest, link.arrival.at);

  link.deliver("two");
  const Instant between = now();
  link.deliver("packets");
  loop.run();
  EXPECT_LT(link.arrival.earliest, between);
}
#endif

TEST(Timer, FiresOnlyForItsLatestSetting) {
  Loop loop;
  int fired = 0;
  Timer cancelled(loop, [&] { fired += 10; });
  Timer reset(loop, [&] { ++fired; });
  Timer last(loop, [&] { loop.stop(); });
  const Instant start = now();
  cancelled.set(start);
  cancelled.cancel();
  reset.set(start);
  reset.set(start + 1ms);
  last.set(start + 2ms);
  loop.run();
  EXPECT_EQ(fired, 1);
}

}  // namespace
}  // namespace tokenpace::net
