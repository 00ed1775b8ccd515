// How a Relay gets a slot for a call, opens a target's socket, fails over and keeps the books.

#include <fmt/format.h>

#include "base/units.h"
#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/request_outcome.h"
#include "gateway/routing/eligibility.h"
#include "gateway/websocket/messages.h"
#include "gateway/websocket/relay.h"

namespace tokenpace::gateway {

std::unique_ptr<RequestContext> Relay::new_context(std::string body, Instant at,
                                                   Endpoint endpoint) {
  net::ReceivedRequest request{
      .head = head_, .body = std::move(body), .at = at, .memory = memory_.another()};
  request.head.method = "POST";  // it is checked as the same call over HTTP would be
  std::erase_if(request.head.headers, [&](const Header& header) {
    // The app's own spans came before the first call, and a message is JSON whatever is claimed.
    return begins_ignoring_case(header.name, "content-") ||
           (has_called_ && equals_ignoring_case(header.name, "x-tokenpace-spans"));
  });
  has_called_ = true;
  return std::make_unique<RequestContext>(key_config_, std::move(request), key_, endpoint);
}

void Relay::place(Call& call) {
  placing_ = &call;
  call.context->ticket.wake = inbox_.sender();
  const config::RouteSettings& settings = call.context->route->settings;
  if (!has_timeouts_ &&
      (settings.timeout || settings.first_token_timeout || settings.stall_timeout)) {
    has_timeouts_ = true;
    ticker_.set(worker_.now());
  }
  admit();
}

void Relay::admit() {
  routing::Ticket& ticket = placing_->context->ticket;
  if (worker_.shared_state().in_cluster && !dispatcher_.enter_if_sure(ticket)) {
    admission_timer_.set(worker_.now() + 1ms);
    return;
  }
  act(dispatcher_.admit(ticket));
}

void Relay::act(const routing::Decision& decision) {
  Call& call = *placing_;
  if (const auto since = std::exchange(queued_since_, std::nullopt))
    call.queued += worker_.now() - *since;
  if (const auto* lease = std::get_if<routing::Lease>(&decision)) {
    call.lease = *lease;
    call.target = lease->index;
    if (target_answered_) {
      placing_ = nullptr;
      on_placed(call);
    } else {
      connect();
    }
  } else if (const auto* refusal = std::get_if<routing::Refusal>(&decision)) {
    give_up(*refusal);
  } else {
    queued_since_ = worker_.now();
    inbox_.await([this] {
      act(*dispatcher_.collect(placing_->context->ticket));
      flush();
    });
    worker_.keep_ticking();
  }
}

void Relay::connect() {
  const RequestContext& context = *placing_->context;
  target_config_ = context.worker_config;
  upstream_ = context.route->upstreams[placing_->lease->index];
  handshake_ = handshake_for(api_, context, *upstream_);
  target_opened_ = target_.paused = false;
  target_.socket = std::make_unique<net::WebSocket>(
      worker_.loop(), upstream_->route, *target_config_->transports[upstream_->index]->resolver(),
      handshake_.path, handshake_.headers, target_,
      net::WebSocketLimits{.max_message_bytes = llm::ReplyReader::max_event_bytes,
                           .max_unsent_bytes = net::ServerSettings::unlimited});
}

SocketAttempt Relay::attempt() const { return {*placing_->context, *upstream_, handshake_}; }

void Relay::check_opening(Instant at) {
  if (!placing_->lease) return;
  const config::RouteSettings& settings = placing_->context->route->settings;
  std::optional<Duration> limit =
      settings.first_token_timeout ? settings.first_token_timeout : settings.timeout;
  // A voice session is accepted at once. A response may wait in the target's queue.
  if (!limit && api_ != Api::openai_responses) limit = 2 * upstream_->route.connect_timeout;
  if (!limit || at - placing_->lease->at < *limit) return;
  fail_over(failure_of(attempt(),
                       llm::Cut{Status::timeout, "no answer within " + format_duration(*limit)}));
}

// With no other target to try, the client is better told in this one's own words.
bool Relay::fails_over_on(const Message& first) {
  const auto status = status_of_error(scan_object(first.data));
  if (!status || !placing_->lease->has_backup) return false;
  SocketFailure failure = failure_of(attempt(), *status, first.data);
  if (failure.is_the_clients || placing_->context->runs_once) return false;
  fail_over(std::move(failure));
  return true;
}

void Relay::fail_over(SocketFailure failure) {
  Call& call = *placing_;
  RequestContext& context = *call.context;
  const Instant at = worker_.now();
  const Instant began = call.lease->at;
  call.failed.push_back({upstream_->target.name, failure.outcome(),
                         to_ms(began - context.request.at), to_ms(at - began)});
  release(call, failure.report);
  net::WebSocket::discard(std::move(target_.socket));
  upstream_ = nullptr;
  const bool is_final = failure.is_the_clients || (target_opened_ && context.runs_once);
  const bool free = failure.cost_nothing;
  last_failure_ = std::move(failure);
  act(is_final ? routing::Refusal{} : dispatcher_.retry(context.ticket, free, at));
  flush();
}

// A target's own error tells the client more than "no target left to try".
void Relay::give_up(const routing::Refusal& refusal) {
  Call& call = *std::exchange(placing_, nullptr);
  std::optional<SocketFailure> failure = std::exchange(last_failure_, std::nullopt);
  retry_after_ = failure ? failure->retry_after : refusal.retry_after;
  if (!failure) {
    turn_away(call, problem_of(refusal, *call.context));
    return;
  }
  call.failed.pop_back();
  const Problem problem = failure->problem();
  dismiss(call, problem, std::move(failure->record));
}

void Relay::turn_away(Call& call, const Problem& problem) {
  dismiss(call, problem, record_of(problem));
}

void Relay::dismiss(Call& call, const Problem& problem, Record&& made) {
  finish(call, {.tokens = 0});
  record(call, std::move(made), worker_.now());
  on_turned_away(call, problem);
}

void Relay::release(Call& call, const routing::Report& report) {
  const auto lease = std::exchange(call.lease, std::nullopt);
  if (!lease) return;
  // Only a typical call's failure counts against its target.
  routing::RouteRequest& route_request = call.context->route_request;
  const bool typical = route_request.typical;
  route_request.typical = typical || report.verdict == routing::Report::Verdict::failed;
  dispatcher_.release(call.context->ticket, *lease, report, worker_.now());
  route_request.typical = typical;
}

void Relay::finish(Call& call, const routing::Report& report) {
  release(call, report);
  dispatcher_.leave(call.context->ticket, report.tokens, worker_.now());
}

void Relay::record(Call& call, Record&& made, Instant at) {
  RequestContext& context = *call.context;
  // Whoever gave up on a reply that was already late has suffered a miss, not an unknown.
  const auto limit = routing::first_limit_ms(context.route_request);
  if (made.status == Status::cancelled && !made.ttft_ms && made.untimed != true && limit &&
      to_ms(at - context.request.at) > *limit) {
    made.status = Status::timeout;
    made.error = made.error.value_or("") + ", after a wait longer than the budget";
  }
  const RelayedTurn relayed{call.target.value_or(0), call.failed};
  record_request(
      worker_.shared_state(),
      {.context = context, .queued = call.queued, .relayed = call.target ? &relayed : nullptr},
      std::move(made), at);
}

}  // namespace tokenpace::gateway
