// How a ProxySession sends an attempt again, when what the target refused was the gateway's own
// doing: the form of a parameter, or a key that has expired.

#include "gateway/proxy/proxy_session.h"

namespace tokenpace::gateway {

bool ProxySession::try_other_parameters(Attempt& attempt) {
  // A target names one parameter at a time.
  constexpr int most_corrections = 4;
  const UpstreamRequest& sent = *attempt.upstream_request;
  const Upstream& upstream = sent.upstream();
  if (sent.status / 100 == 2 && attempt.options.quirks) {
    upstream.learnt_parameters.learn(context_.route_request.tenant, model_for(context_, upstream),
                                     *attempt.options.quirks, worker_.now());
  }
  if ((sent.status != 400 && sent.status != 422) || committed_ != nullptr ||
      attempt.corrections == most_corrections)
    return false;
  const Outbound& before = sent.outbound();
  const auto quirks =
      llm::corrected_quirks(before.quirks, before.api, before.written, sent.refusal());
  if (!quirks) return false;
  UpstreamOptions options = attempt.options;
  options.quirks = quirks;
  Outbound outbound = outbound_for(context_, upstream, options);
  if (!outbound.refused.empty()) return false;
  ++attempt.corrections;
  attempt.options = std::move(options);
  begin(attempt, std::move(outbound));
  return true;
}

bool ProxySession::try_fresh_key(Attempt& attempt) {
  const UpstreamRequest& sent = *attempt.upstream_request;
  if (sent.status != 401 || !sent.outbound().key || committed_ != nullptr ||
      std::exchange(attempt.tried_fresh_key, true))
    return false;
  const Upstream& upstream = sent.upstream();
  const KeyCommand& command = *upstream.target.key_command;
  const bool refreshing = command.is_refreshing();
  if (command.key() != sent.outbound().key) {
    begin(attempt, outbound_for(context_, upstream, attempt.options));
    return true;
  }
  // Another target can answer sooner than a command can.
  if (!refreshing || attempt.lease.has_backup || attempt.side) return false;
  send_upstream(attempt, {.api = context_.api, .stream = context_.stream});
  attempt.key_timer =
      std::make_unique<net::Timer>(worker_.loop(), [this, place = &attempt - attempts_.data()] {
        send_once_refreshed(attempts_[static_cast<std::size_t>(place)]);
      });
  send_once_refreshed(attempt);
  return true;
}

// Meanwhile the attempt has a placeholder, so the route's timeouts and the client's leaving end it.
void ProxySession::send_once_refreshed(Attempt& attempt) {
  if (attempt.released) return;
  const Upstream& upstream = attempt.upstream_request->upstream();
  if (upstream.target.key_command->is_refreshing()) {
    attempt.key_timer->set(worker_.now() + 10ms);
    return;
  }
  attempt.upstream_request->cut({Status::cancelled, ""});
  send_upstream(attempt, outbound_for(context_, upstream, attempt.options));
}

}  // namespace tokenpace::gateway
