#pragma once

#include <memory>
#include <optional>

#include "gateway/proxy/proxy_session.h"
#include "gateway/techniques/cache/semantic.h"

namespace tokenpace::gateway::cache {

// A miss: it relays the reply to its client, to the requests that follow it, and into the cache.
// It goes on without its client for as long as any follows.
class Fill final : public net::Session, net::Responder {
 public:
  Fill(Worker& worker, std::unique_ptr<Order> order, net::Responder& client,
       std::shared_ptr<Deposit> deposit, std::shared_ptr<Flights::Flight> flight);
  ~Fill() override;
  Fill(const Fill&) = delete;
  Fill& operator=(const Fill&) = delete;

  static void lose_client(std::unique_ptr<Fill>& fill, Loss why);

  void on_drained() override;
  void on_lost(Loss why) override { relay_->on_lost(why); }

 private:
  void begin(int status, std::string_view lines, std::optional<std::uint64_t> length) override;
  void chunk(std::string_view bytes) override;
  Instant flush(bool stamped) override;
  void end(bool then_close) override;
  void hang_up() override;
  [[nodiscard]] std::size_t unsent_bytes() const override;

  void conclude(const Order& order, const Ending& ending);
  void await_followers();
  void land(Flights::Stage stage);

  Worker& worker_;
  std::shared_ptr<RouteCache> cache_;
  net::Responder* client_;
  std::shared_ptr<Deposit> deposit_;
  std::shared_ptr<Flights::Flight> flight_;  // null once it has no more for others
  std::uint64_t number_;
  bool stream_, with_usage_, ended_ = false, concluded_ = false;
  bool keeps_ = true;  // until the reply is too large for the cache
  std::optional<Relay> relay_;
};

}  // namespace tokenpace::gateway::cache
