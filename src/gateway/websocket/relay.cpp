// How a Relay passes messages and ends. relay_placement.cpp finds it a target.
#include "gateway/websocket/relay.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/request_memory.h"
#include "gateway/proxy/responses.h"
#include "gateway/websocket/messages.h"

namespace tokenpace::gateway {
namespace {

namespace close_code = net::close_code;

// Past this, the socket that they come from is not read until they have gone.
constexpr std::size_t most_unrelayed_bytes = std::size_t{1} << 18U;
constexpr int idle_in_client_timeouts = 20;
constexpr Duration ping_interval = 20s;  // most load balancers drop a connection after a minute

}  // namespace

Relay::Relay(Client client)
    : worker_(client.worker),
      dispatcher_(worker_.shared_state().dispatcher),
      api_(client.api),
      head_(std::move(client.head)),
      key_(client.key),
      memory_(reservation_for(worker_.shared_state(), head_, key_)),
      responder_(client.responder),
      limits_(client.limits),
      key_config_(worker_.worker_config()),
      owner_(owner_of(head_, key_)),
      inbox_(worker_),
      ticker_(worker_.loop(), [this] { tick(); }),
      admission_timer_(worker_.loop(),
                       [this] {
                         admit();
                         flush();
                       }),
      active_at_(worker_.now()),
      pinged_at_(active_at_) {
  ticker_.set(active_at_);
}

void Relay::Side::on_open(const net::WebSocket::Opened& /*opened*/) {
  relay.target_opened_ = true;
  relay.on_placed(*relay.placing_);
  relay.flush();
}

void Relay::Side::on_message(const Message& message) {
  if (relay.ended_ || !relay.follow_reload()) return;
  relay.active_at_ = message.arrival.at;
  if (this == &relay.client_) {
    relay.client_sent(message);
  } else {
    relay.target_sent(message);
  }
}

void Relay::Side::on_closed(const net::WebSocket::Closed& closed) {
  if (relay.ended_) return;
  if (this == &relay.client_) {
    relay.client_closed(closed);
  } else {
    relay.target_closed(closed);
  }
}

Duration Relay::Side::unread_for(Instant at) {
  const std::size_t unsent = unsent_bytes();
  if (std::exchange(last_unsent, unsent) != unsent || unsent == 0) read_at = at;
  return at - read_at;
}

void Relay::accept_client() {
  if (client_.socket) return;
  Headers headers = chosen_subprotocol(head_);
  if (upstream_ != nullptr) headers.push_back({"x-tokenpace-target", upstream_->label});
  client_.socket = std::make_unique<net::WebSocket>(
      worker_.loop(), head_, responder_, headers, client_,
      net::WebSocketLimits{.max_message_bytes = limits_.max_message_bytes});
}

void Relay::client_sent(const Message& message) {
  if (placing_ == nullptr && waiting_.empty()) {
    from_client(message);
    return;
  }
  waiting_.push_back({std::string(message.data), message});
  waiting_bytes_ += sizeof(Waiting) + message.data.size();
}

void Relay::take_waiting() {
  if (std::exchange(taking_, true)) return;
  while (!ended_ && placing_ == nullptr && !waiting_.empty()) {
    Waiting next = std::move(waiting_.front());
    waiting_.pop_front();
    waiting_bytes_ -= sizeof(Waiting) + next.data.size();
    next.message.data = next.data;
    from_client(next.message);
  }
  taking_ = false;
}

void Relay::to_target(std::string_view message, bool binary) const {
  if (target_.socket) target_.socket->queue(message, binary);
}

void Relay::target_sent(const Message& message) {
  if (!target_answered_) {
    if (fails_over_on(message)) return;
    target_answered_ = true;
    placing_ = nullptr;
    last_failure_.reset();
    accept_client();
  }
  from_target(message);
  // A short secret could occur in an answer by chance, but not in an error.
  const auto is_in_it = [&](const std::string& secret) { return contains(message.data, secret); };
  std::string redacted;
  if (std::ranges::any_of(handshake_.secrets, is_in_it)) {
    redacted =
        redact(message.data, status_of_error(scan_object(message.data)) ? handshake_.secrets
                                                                        : upstream_->long_secrets);
    if (const auto& key = handshake_.credentials.key) redacted = redact(redacted, key->secrets);
  }
  client_.socket->queue(redacted.empty() ? message.data : redacted, message.binary);
}

void Relay::flush() {
  take_waiting();
  if (ended_) return;
  std::size_t held = waiting_bytes_;
  for (const Side* side : {&client_, &target_}) {
    if (!side->socket) continue;
    side->socket->flush();
    held += side->socket->held_bytes();
  }
  if (!memory_.try_resize(held, net::MemoryBudget::Use::reply)) {
    end_with(out_of_memory(), close_code::try_again_later);
    return;
  }
  // Once paused, a side waits until all has gone, since only then is a socket's buffer freed.
  const auto is_behind = [](const Side& reader, std::size_t bytes) {
    return bytes > (reader.paused ? 0 : most_unrelayed_bytes);
  };
  pause(target_, is_behind(target_, client_.unsent_bytes()));
  pause(client_, is_behind(client_, target_.unsent_bytes() + waiting_bytes_));
  after_flush();
}

void Relay::pause(Side& side, bool paused) {
  if (!side.socket || std::exchange(side.paused, paused) == paused) return;
  side.socket->pause(paused);
  resumed_at_ = worker_.now();
}

Instant Relay::held_back_at() const {
  return client_.paused || target_.paused ? worker_.now() : resumed_at_;
}

// False if the reload has taken the client's key away.
bool Relay::follow_reload() {
  const std::shared_ptr<const WorkerConfig>& config = worker_.worker_config();
  if (config == key_config_) return true;
  const Authentication client =
      identify(head_, *config->snapshot, worker_.shared_state().host_policy, false);
  if (client.problem || owner_of(head_, client.key) != owner_) {
    end_with({401, "invalid_api_key", "The gateway's keys have changed. Open a new socket."},
             close_code::policy_violation);
    return false;
  }
  key_ = client.key;
  key_config_ = config;
  on_key_changed();
  return !ended_;
}

void Relay::tick() {
  const Instant at = worker_.now();
  if (!follow_reload()) return;
  const Duration patience = limits_.client_timeout;
  const Duration idle_limit = idle_in_client_timeouts * patience;
  if (client_.unread_for(at) > 2 * patience) {
    on_lost(Loss::client_not_reading);
  } else if (target_.unread_for(at) > 2 * patience) {
    target_closed({.reason = "the server has stopped reading"});
  } else if (placing_ != nullptr) {
    check_opening(at);
  } else if (at - active_at_ > idle_limit && (api_ != Api::openai_responses || !owes_a_reply())) {
    end_with({408, "session_idle",
              fmt::format("No message has passed for {}.", format_duration(idle_limit))},
             close_code::policy_violation);
  }
  if (!ended_) on_tick(at);
  if (ended_) return;
  if (at - pinged_at_ >= ping_interval) {
    pinged_at_ = at;
    for (const Side* side : {&client_, &target_}) {
      if (side->socket && side->unsent_bytes() == 0) side->socket->ping();
    }
  }
  ticker_.set(at + std::min<Duration>(patience / 4, has_timeouts_ ? 50ms : 1s));
  flush();
}

void Relay::check_timeouts(const Route& route, Instant began, std::optional<Instant> last_output,
                           Instant at) {
  const auto check = [&](const std::optional<Duration>& limit, Instant from, const char* what) {
    if (!limit || at - std::max(from, held_back_at()) < *limit) return;
    const std::string message = fmt::format("{} {}", what, format_duration(*limit));
    end({.cut = {Status::timeout, message},
         .problem = Problem{504, "upstream_timeout", upstream_->target.name + ": " + message},
         .code = close_code::bad_gateway,
         .by_target = true});
  };
  check(route.settings.timeout, began, "no end to the reply within");
  if (last_output) {
    check(route.settings.stall_timeout, *last_output, "no further output for");
  } else {
    check(route.settings.first_token_timeout, began, "no output within");
  }
}

void Relay::client_closed(const net::WebSocket::Closed& closed) {
  const bool cleanly = closed.cause == net::WebSocket::Closed::Cause::by_peer;
  const bool broke = closed.cause == net::WebSocket::Closed::Cause::malformed;
  end({.cut = {Status::cancelled,
               broke ? "the client was cut off: " + closed.reason : "the client left"},
       .code = cleanly ? closed.code : close_code::going_away});
}

void Relay::target_closed(const net::WebSocket::Closed& closed) {
  if (!target_answered_) {
    fail_over(failure_of(attempt(), closed));
    return;
  }
  const bool by_peer = closed.cause == net::WebSocket::Closed::Cause::by_peer;
  const bool quietly =
      by_peer && (closed.code == close_code::normal || closed.code == close_code::going_away ||
                  closed.code == close_code::none);
  Ending ending{.cut = cut_by(closed),
                .code = by_peer ? closed.code : close_code::bad_gateway,
                .reason = by_peer ? redact(closed.reason, handshake_.secrets) : "",
                .by_target = true};
  // An SDK takes those three codes for a session's proper end.
  if (!quietly || owes_a_reply()) {
    if (quietly) ending.code = close_code::bad_gateway;
    ending.problem = {502, "upstream_" + std::string(name_of(ending.cut.status)),
                      fmt::format("{}: {}{}{}", upstream_->target.name, ending.cut.message,
                                  ending.reason.empty() ? "" : ": ", ending.reason)};
  }
  end(ending);
}

void Relay::on_lost(Loss why) {
  if (why == Loss::shutting_down) {
    end_for_shutdown();
  } else {
    end({.cut = {Status::cancelled,
                 why == Loss::client_left ? "the client left" : "the client stopped reading"},
         .code = close_code::going_away});
  }
}

void Relay::reject(const Problem& problem, const JsonObject& answered) {
  if (client_.socket && api_ != Api::gemini_live) {
    client_.socket->queue(error_message_for(problem, answered));
    // Nothing else would hold back a client that sends what is rejected, and reads nothing.
    if (client_.unsent_bytes() > limits_.max_message_bytes + most_unrelayed_bytes)
      on_lost(Loss::client_not_reading);
    return;
  }
  const bool passing = problem.status == 429 || problem.status >= 500;
  end_with(problem, passing ? close_code::try_again_later : close_code::policy_violation);
}

void Relay::end_with(const Problem& problem, int code) {
  end({.cut = {Status::cancelled, "the gateway ended the session (" + problem.code + ")"},
       .problem = problem,
       .code = code});
}

void Relay::end_for_shutdown() {
  end({.cut = {Status::cancelled, "the gateway was shut down"},
       .problem = shut_down(),
       .code = close_code::service_restart});
}

void Relay::end(const Ending& ending) {
  if (std::exchange(ended_, true)) return;
  ticker_.cancel();
  admission_timer_.cancel();
  inbox_.cancel();
  on_ending(ending);
  placing_ = nullptr;
  waiting_.clear();
  if (target_.socket) target_.socket->close(ending.problem ? close_code::going_away : ending.code);
  if (!client_.socket) {
    if (ending.problem)
      send(responder_, response_for(format_of_errors(api_), *ending.problem, retry_after_));
    return;
  }
  if (ending.problem && api_ != Api::gemini_live)
    client_.socket->queue(error_message_for(*ending.problem));
  const bool explains = ending.problem && ending.reason.empty();
  client_.socket->close(ending.code, explains ? ending.problem->message : ending.reason);
}

}  // namespace tokenpace::gateway
