#pragma once

#include <memory>
#include <optional>

#include "gateway/leg.h"
#include "gateway/worker.h"

namespace tokenpace::gateway {

// A request that calls no model, such as for a file: it goes to one target, and is only counted.
class Passage final : public net::Session, Leg::Owner {
 public:
  Passage(Worker& worker, net::ReceivedRequest&& request, const Key* key,
          net::Responder& responder);
  ~Passage() override;
  Passage(const Passage&) = delete;
  Passage& operator=(const Passage&) = delete;

 private:
  void on_drained() override;
  void on_lost(Loss why) override;
  void on_progress(Leg& leg) override;
  void on_done(Leg& leg) override;

  void send(Leg& leg);
  void answer_with(const Problem& problem, std::optional<Duration> retry_after = std::nullopt);

  routing::Dispatcher& dispatcher_;

  net::Responder& responder_;
  Order order_;

  std::optional<Leg> leg_;
  bool begun_ = false;
};

}  // namespace tokenpace::gateway
