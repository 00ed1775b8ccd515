#pragma once

// DNS lookups, blocking or on an event loop.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "net/loop.h"
#include "net/socket.h"

namespace tokenpace::net {

struct Resolution {
  std::vector<SocketAddress> addresses;
  std::string error;             // where there are none
  std::optional<Duration> took;  // absent for a numeric or cached address
};

// Blocks.
Resolution resolve(const std::string& host, std::uint16_t port);

// Looks up one host without blocking its loop, and caches the answer for a while.
class Resolver {
 public:
  using Callback = std::function<void(const Resolution&)>;

  Resolver(Loop& loop, std::string host, std::uint16_t port);
  ~Resolver();
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;

  // Calls back from the loop, never from within this call.
  void lookup(Callback callback);
  // Puts an address that worked first.
  void prefer(const SocketAddress& address);
  void forget();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tokenpace::net
