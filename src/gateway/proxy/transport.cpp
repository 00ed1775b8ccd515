#include "gateway/proxy/transport.h"

#include "gateway/proxy/config_snapshot.h"

namespace tokenpace::gateway {
namespace {

// Most load balancers drop an idle connection after a minute.
constexpr net::PoolOptions pool_options{.requests = 2, .beyond_use = true, .retire_after = 50s};

class PooledExchange final : public Transport::Exchange {
 public:
  PooledExchange(net::Pool& pool, net::Exchange::Listener& listener) : exchange_(pool, listener) {}

  void start(std::string request) override { exchange_.start(std::move(request)); }
  void pause(bool paused) override { exchange_.pause(paused); }
  void cancel() override { exchange_.cancel(); }
  [[nodiscard]] std::size_t held_bytes() const override { return exchange_.held_bytes(); }
  [[nodiscard]] const net::SendTimes& send_times() const override { return exchange_.send_times(); }

 private:
  net::Exchange exchange_;
};

class PooledTransport final : public Transport {
 public:
  PooledTransport(net::Loop& loop, const net::Route& route) : pool_(loop, route, pool_options) {
    pool_.warm_up(nullptr);
  }

  std::unique_ptr<Exchange> open(net::Exchange::Listener& listener) override {
    return std::make_unique<PooledExchange>(pool_, listener);
  }
  void keep_ready(std::size_t requests) override { pool_.keep_ready(requests); }
  net::Resolver* resolver() override { return &pool_.resolver(); }

 private:
  net::Pool pool_;
};

}  // namespace

std::shared_ptr<Transport> pooled_transport(net::Loop& loop, const Upstream& upstream) {
  return std::make_shared<PooledTransport>(loop, upstream.route);
}

}  // namespace tokenpace::gateway
