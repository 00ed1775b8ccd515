#pragma once
// A session whose whole reply comes from another thread.

#include <functional>
#include <memory>
#include <utility>

#include "net/server.h"

namespace tokenpace::traces {

class PendingReply final : public net::Session {
 public:
  explicit PendingReply(net::Responder& responder)
      : responder_(std::make_shared<net::Responder*>(&responder)) {}

  // Any thread may call it, once. The reply is dropped where its client has left.
  [[nodiscard]] std::function<void(net::Response)> sender(net::Loop& loop) const {
    return [&loop, weak = std::weak_ptr(responder_)](net::Response response) {
      loop.post([weak, response = std::move(response)] {
        if (const auto responder = weak.lock())
          (*responder)->respond(response.status, response.headers, response.body);
      });
    };
  }

  void on_lost(Loss /*why*/) override { responder_.reset(); }

 private:
  std::shared_ptr<net::Responder*> responder_;
};

}  // namespace tokenpace::traces
