#pragma once

// A Redis client that reconnects by itself, and the clock that its users share.

#include <functional>
#include <memory>
#include <string>

#include "base/error.h"
#include "net/redis/connection.h"

namespace tokenpace::redis {

// Redis's clock, which all who use it have in common. It is right to within half the round trip.
struct SharedClock {
  Epoch epoch;
  Duration round_trip = Duration::max();
};

// For a fault that ends a command before it has begun.
Error error_of(const Fault& fault);

// Commands and one subscription, on a loop's thread. It detects a server that has gone silent, and
// keeps reconnecting. While it is down, commands and messages are dropped.
class Redis {
 public:
  static constexpr Duration longest_silence = 3s;

  struct Events {
    std::function<void()> on_up;
    std::function<void(const Fault&)> on_down;  // after each try that fails, too
    std::function<void(std::string_view)> on_message;
  };

  Redis(net::Loop& loop, ServerAddress address, std::string channel, Events events);

  [[nodiscard]] bool up() const { return up_; }
  [[nodiscard]] const SharedClock& clock() const { return clock_; }  // once it has been up
  [[nodiscard]] const ServerAddress& address() const { return address_; }

  void ask(Words command, Connection::Callback then);  // which may never be called
  void publish(std::string_view channel, std::string_view message);

 private:
  void connect();
  void read_clock(int times, const SharedClock& best);
  void check();
  void fail(const Fault& fault);

  net::Loop& loop_;
  ServerAddress address_;
  std::string channel_;
  Events events_;
  net::Resolver resolver_;
  net::Timer timer_;
  std::unique_ptr<Connection> commands_, subscription_;
  SharedClock clock_;
  bool up_ = false;
};

}  // namespace tokenpace::redis
