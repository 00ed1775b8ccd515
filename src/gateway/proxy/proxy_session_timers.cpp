// A ProxySession's timers: timeouts, hedges, failover and heartbeats.

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "gateway/proxy/client_stream.h"
#include "gateway/proxy/proxy_session.h"
#include "gateway/proxy/request_memory.h"
#include "gateway/proxy/thinking.h"
#include "gateway/routing/eligibility.h"
#include "gateway/routing/hangs.h"

namespace tokenpace::gateway {
namespace {

// Each attempt that runs holds a copy of the body.
bool reserve_for_another(RequestContext& context, std::span<const Attempt> attempts) {
  const auto running = std::ranges::count(attempts, false, &Attempt::released);
  return reserve_for_attempts(context, static_cast<std::size_t>(running) + 1);
}

}  // namespace

ProxySession::Deadline ProxySession::deadline_of(const Attempt& attempt) const {
  const config::RouteSettings& settings = context_.route->settings;
  const UpstreamRequest& upstream_request = *attempt.upstream_request;
  Deadline soonest;
  const auto consider = [&](const std::optional<Duration>& limit, Instant from, const char* what) {
    if (limit && from + *limit < soonest.at) soonest = {from + *limit, what, *limit};
  };
  consider(settings.timeout ? settings.timeout : context_.patience, attempt.lease.at,
           "no end to the reply within");
  if (context_.stream && !upstream_request.has_token())
    consider(settings.first_token_timeout, attempt.lease.at, "no token within");
  if (upstream_request.has_token() && !paused_)
    consider(settings.stall_timeout, std::max(upstream_request.last_token_at(), resumed_at_),
             "no further token for");
  return soonest;
}

void ProxySession::set_timer() {
  Instant due =
      std::min({hedge_at_.value_or(Instant::max()), heartbeat_at_.value_or(Instant::max()),
                failover_at_.value_or(Instant::max())});
  for (const Attempt& attempt : attempts_) {
    if (!attempt.released) due = std::min(due, deadline_of(attempt).at);
  }
  if (due == Instant::max()) {
    if (timer_) timer_->cancel();
    return;
  }
  if (!timer_) timer_.emplace(worker_.loop(), [this] { check_time(); });
  timer_->set(due);
}

void ProxySession::check_time() {
  const Instant at = worker_.now();
  if (hedge_at_ && at >= *hedge_at_) hedge();
  if (failover_at_ && at >= *failover_at_) fail_over();
  if (heartbeat_at_ && at >= *heartbeat_at_) send_heartbeat();
  const auto late = std::ranges::find_if(attempts_, [&](const Attempt& attempt) {
    return !attempt.released && at >= deadline_of(attempt).at;
  });
  if (late != attempts_.end()) {
    const Deadline deadline = deadline_of(*late);
    late->upstream_request->cut(
        {Status::timeout, fmt::format("{} {}", deadline.what, format_duration(deadline.limit))});
    on_done(*late->upstream_request);
  }
  if (!closed_) set_timer();
}

void ProxySession::hedge() {
  hedge_at_.reset();
  if (!reserve_for_another(context_, attempts_)) return;
  while (const auto lease =
             any_running() ? dispatcher_.hedge(ticket_, worker_.now()) : std::nullopt) {
    if (launch(*lease, true)) return;
  }
}

// Only the earliest possible time is computed for every request. The real one is computed when that
// has passed.
void ProxySession::schedule_failover(const routing::Lease& lease) {
  constexpr double far_past = 3;
  const routing::RouteRequest& route_request = context_.route_request;
  failover_at_.reset();
  if (!lease.has_backup || !route_request.may_hedge || route_request.clauses.empty()) return;
  const double budget_ms = std::max(routing::first_limit_ms(route_request).value_or(0),
                                    routing::first_limit_ms(context_.route->clauses).value_or(0));
  failover_at_ = lease.at + std::max(from_ms(far_past * budget_ms), routing::shortest_hang);
}

// The silent attempt runs on beside the new one, so this cannot fail a request or slow it.
void ProxySession::fail_over() {
  failover_at_.reset();
  const auto running =
      std::ranges::find(attempts_.rbegin(), attempts_.rend(), false, &Attempt::released);
  if (running == attempts_.rend()) return;
  const routing::Lease silent = running->lease;
  const Duration thinking =
      running->upstream_request->announced_reasoning()
          ? longest_thinking
          : thinking_time(context_, &running->upstream_request->upstream().target);
  if (worker_.now() < silent.at + thinking) {
    failover_at_ = silent.at + thinking;
    return;
  }
  if (!reserve_for_another(context_, attempts_)) {
    failover_at_ = worker_.now() + 1s;
    return;
  }
  while (true) {
    const auto next = dispatcher_.fail_over(ticket_, silent, worker_.now());
    const auto* lease = std::get_if<routing::Lease>(&next);
    if (lease == nullptr) {
      failover_at_ = std::get<std::optional<Instant>>(next);
      return;
    }
    if (launch(*lease, false)) break;
  }
  for (Attempt& attempt : attempts_) attempt.seems_hung = &attempt != &attempts_.back();
  attempts_.back().is_backup = true;
}

// A heartbeat is a comment or white space. It stands in for what the target has just sent and the
// client may not yet see. None is sent while the target is silent, so that the client's read
// timeout works as it would without the gateway.
void ProxySession::schedule_heartbeat() {
  // The first heartbeat fixes the status and headers, which is a loss if a token or an error is
  // close behind. So the client's first silence may be this much longer than the target's longest.
  constexpr Duration grace = 500ms;
  // Sound has no place for one, and only its target knows the type of a transcript.
  if (!context_.endpoint.standard) return;
  const Instant at = worker_.now();
  longest_silence_ = std::max(longest_silence_, at - std::exchange(heard_at_, at));
  if (heartbeat_at_ || (!head_sent_ && at - context_.request.at < grace)) return;
  heartbeat_at_ = head_sent_ ? at : context_.request.at + longest_silence_ + grace;
  set_timer();
}

void ProxySession::send_heartbeat() {
  heartbeat_at_.reset();
  const llm::Framing framing = framing_of(context_);
  if (!std::exchange(head_sent_, true)) {
    std::string lines;
    net::append_header(lines, "Content-Type", llm::content_type_of(framing));
    if (context_.stream) lines += "Cache-Control: no-cache\r\n";
    append_gateway_headers(lines, outcome(nullptr), worker_.now());
    responder_.begin(200, lines, std::nullopt);
  }
  const bool is_one_value = framing == llm::Framing::whole || framing == llm::Framing::array;
  responder_.chunk(is_one_value ? "\n" : context_.dialect.client.heartbeat);
  responder_.flush(false);
}

}  // namespace tokenpace::gateway
