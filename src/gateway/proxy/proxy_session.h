#pragma once

// Proxies one model call from its admission to its record, with retries, hedges and failover.

#include <cassert>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gateway/proxy/attempt.h"
#include "gateway/proxy/request_outcome.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway {

// Until it commits to an attempt, it may start others, and the client has seen none of them.
// However it ends, it ends in close(), once.
class ProxySession final : public net::Session, UpstreamRequest::Owner {
 public:
  static constexpr std::size_t most_preamble_bytes = std::size_t{1} << 18U;

  ProxySession(Worker& worker, std::unique_ptr<RequestContext> context, net::Responder& responder);
  ~ProxySession() override { assert(closed_); }

  void on_drained() override;
  void on_lost(Loss why) override;

 private:
  void list_hot_memory(PrefetchList& list) const override;
  void on_progress(UpstreamRequest& upstream_request) override;
  void on_keepalive(UpstreamRequest& upstream_request) override;
  void on_done(UpstreamRequest& upstream_request) override;

  void act(const routing::Decision& decision);
  bool launch(const routing::Lease& lease, bool is_hedge);
  void begin(Attempt& attempt, Outbound&& outbound);
  void send_upstream(Attempt& attempt, Outbound&& outbound);
  void send_with_side_request(Attempt& attempt);
  void after_side_request(Attempt& attempt);
  bool try_other_options(Attempt& attempt);
  bool try_other_parameters(Attempt& attempt);
  bool try_fresh_key(Attempt& attempt);
  void send_once_refreshed(Attempt& attempt);
  void release(Attempt& attempt, routing::Report report);
  void give_up(const routing::Refusal& refusal);

  [[nodiscard]] bool holds(const Attempt& attempt) const;
  void cancel_all_but(const Attempt& winner);
  void commit(Attempt& attempt);

  void watch_for_hangs();
  void note_activity(const UpstreamRequest& upstream_request);
  void note_answer(Attempt& attempt);
  void deliver(Attempt& attempt);
  void answer_with(const Problem& problem, const Attempt* attempt,
                   std::optional<Duration> retry_after = std::nullopt);
  void refuse(const Problem& problem, std::optional<Duration> retry_after = std::nullopt);
  void close(Attempt* answering, Record&& record);

  struct Deadline {
    Instant at = Instant::max();
    const char* what = "";
    Duration limit{};
  };
  [[nodiscard]] Deadline deadline_of(const Attempt& attempt) const;
  void set_timer();
  void check_time();
  void hedge();
  void schedule_failover(const routing::Lease& lease);
  void fail_over();
  void schedule_heartbeat();
  void send_heartbeat();

  Attempt& attempt_of(const UpstreamRequest& upstream_request);
  [[nodiscard]] bool any_running() const;
  [[nodiscard]] Duration overdue_silence(Instant at) const;
  [[nodiscard]] bool waits_for_others(const Attempt& failed) const;
  [[nodiscard]] RequestOutcome outcome(const Attempt* answering) const;
  void stop_waiting(Instant at);

  Worker& worker_;
  routing::Dispatcher& dispatcher_;

  net::Responder& responder_;
  std::unique_ptr<RequestContext> owned_;
  RequestContext& context_;
  routing::Ticket& ticket_;
  Inbox inbox_;
  std::vector<Attempt> attempts_;
  const UpstreamRequest* committed_ = nullptr;
  std::optional<net::Timer> timer_;
  std::optional<Instant> waiting_since_, hedge_at_, failover_at_, heartbeat_at_;
  Instant resumed_at_, heard_at_;
  Duration queued_{}, longest_silence_{};  // the silence is that of uncommitted attempts
  Duration tool_pause_{};
  routing::StreamActivity activity_;
  std::optional<Problem> untranslatable_;
  bool head_sent_ = false, paused_ = false, was_paused_ = false, closed_ = false;
};

}  // namespace tokenpace::gateway
