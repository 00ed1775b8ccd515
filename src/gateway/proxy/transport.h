#pragma once

// How a worker reaches an upstream: over a pool of connections, or in a test over a simulated one.

#include <functional>
#include <memory>
#include <string>

#include "net/exchange.h"

namespace tokenpace::gateway {

struct Upstream;

class Transport {
 public:
  // One request and its reply, as net::Exchange has them.
  class Exchange {
   public:
    virtual ~Exchange() = default;
    virtual void start(std::string request) = 0;
    virtual void pause(bool paused) = 0;
    virtual void cancel() = 0;
    [[nodiscard]] virtual std::size_t held_bytes() const = 0;
    [[nodiscard]] virtual const net::SendTimes& send_times() const = 0;
  };

  virtual ~Transport() = default;
  virtual std::unique_ptr<Exchange> open(net::Exchange::Listener& listener) = 0;
  virtual void keep_ready(std::size_t /*requests*/) {}
  virtual net::Resolver* resolver() { return nullptr; }  // for a WebSocket; null if simulated
};

using TransportFactory = std::function<std::shared_ptr<Transport>(net::Loop&, const Upstream&)>;

std::shared_ptr<Transport> pooled_transport(net::Loop& loop, const Upstream& upstream);

}  // namespace tokenpace::gateway
