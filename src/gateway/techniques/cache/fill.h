#pragma once

// Handles a cache miss: sends the reply to its client, to identical requests that wait for it, and
// into the cache. It continues without its client for as long as any of those wait.

#include <memory>
#include <optional>

#include "gateway/proxy/proxy_session.h"
#include "gateway/techniques/cache/semantic.h"

namespace tokenpace::gateway::cache {

class CacheFill final : public net::Session, net::Responder {
 public:
  CacheFill(Worker& worker, std::unique_ptr<RequestContext> context, net::Responder& client,
            std::shared_ptr<PendingCacheEntry> pending_entry,
            std::shared_ptr<SingleFlight::Flight> flight);
  ~CacheFill() override;
  CacheFill(const CacheFill&) = delete;
  CacheFill& operator=(const CacheFill&) = delete;

  static void lose_client(std::unique_ptr<CacheFill>& fill, Loss why);

  void on_drained() override;
  void on_lost(Loss why) override { proxy_->on_lost(why); }

 private:
  void begin(int status, std::string_view lines, std::optional<std::uint64_t> length) override;
  void chunk(std::string_view bytes) override;
  Instant flush(bool stamped) override;
  void end(bool then_close) override;
  void hang_up() override;
  [[nodiscard]] std::size_t unsent_bytes() const override;

  void conclude(const RequestContext& context, const RequestResult& result);
  void await_followers();
  void land(SingleFlight::Stage stage);

  Worker& worker_;
  std::shared_ptr<RouteCache> cache_;
  net::Responder* client_;
  std::shared_ptr<PendingCacheEntry> pending_entry_;
  std::shared_ptr<SingleFlight::Flight> flight_;  // null once it has no more for others
  Inbox inbox_;
  std::uint64_t number_;  // under which it is detached
  llm::Framing framing_;
  bool stream_, with_usage_, ended_ = false, concluded_ = false;
  bool keeps_ = true;  // until the reply is too large for the cache
  std::optional<ProxySession> proxy_;
};

}  // namespace tokenpace::gateway::cache
