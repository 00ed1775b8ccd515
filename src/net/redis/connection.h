#pragma once

// One connection to Redis, which logs in first and answers commands in order.

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "net/dialer.h"
#include "net/redis/address.h"
#include "net/redis/resp.h"

namespace tokenpace::redis {

// Why Redis cannot be used.
struct Fault {
  std::string text;
  bool lasting = false;  // a password, permission or certificate that no retry can fix
};

// Its callbacks may close() it, but must leave destroying it to Loop::dispose.
class Connection : net::Stream::Listener {
 public:
  using Callback = std::function<void(const Reply&)>;
  struct Events {
    std::function<void(const Fault&)> on_fault;  // the last call
    std::function<void(std::string_view)> on_message;
  };

  Connection(net::Loop& loop, const ServerAddress& address, net::Resolver& resolver, Events events);
  ~Connection() override { close(); }

  // `then` gets any reply, but none comes after a fault.
  void ask(Words command, Callback then);
  void insist(Words command, Callback then = nullptr);  // for which an error is a fault
  void close();

  // Since when it has been waiting for a reply without receiving anything.
  [[nodiscard]] std::optional<Instant> waiting_since() const;
  [[nodiscard]] std::size_t unsent_bytes() const;

 private:
  void dialed(net::Dialed dialed);
  void fail(const Fault& fault);
  void on_bytes(std::string_view bytes, const Arrival& arrival) override;
  void on_closed(const std::string& error, const Arrival& arrival) override;

  net::Loop& loop_;
  const ServerAddress& address_;
  Events events_;
  std::unique_ptr<net::Dialer> dialer_;
  std::unique_ptr<net::Stream> stream_;
  std::string early_;  // until it is connected
  ReplyDecoder decoder_;
  std::deque<Callback> waiting_;
  Instant heard_at_;
  bool answered_ = false, closed_ = false;
};

}  // namespace tokenpace::redis
