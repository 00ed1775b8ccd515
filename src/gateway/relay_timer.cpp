// What a relay does when time passes: timeouts, hedges and heartbeats.

#include <fmt/format.h>

#include <algorithm>

#include "core/units.h"
#include "gateway/relay.h"

namespace tokenpace::gateway {

Relay::Deadline Relay::deadline_of(const Attempt& attempt) const {
  const RouteSettings& settings = order_.route->settings;
  const Leg& leg = *attempt.leg;
  Deadline soonest;
  const auto consider = [&](const std::optional<Duration>& limit, Instant from, const char* what) {
    if (limit && from + *limit < soonest.at) soonest = {from + *limit, what, *limit};
  };
  consider(settings.timeout ? settings.timeout : order_.patience, attempt.grant.at,
           "no end to the reply within");
  if (order_.stream && !leg.has_token())
    consider(settings.first_token_timeout, attempt.grant.at, "no token within");
  if (leg.has_token() && !paused_)
    consider(settings.stall_timeout, std::max(leg.last_token_at(), resumed_at_),
             "no further token for");
  return soonest;
}

void Relay::set_timer() {
  Instant due = std::min(hedge_at_.value_or(Instant::max()), beat_at_.value_or(Instant::max()));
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

void Relay::check_time() {
  const Instant at = now();
  if (hedge_at_ && at >= *hedge_at_) hedge();
  if (beat_at_ && at >= *beat_at_) beat();
  const auto late = std::ranges::find_if(attempts_, [&](const Attempt& attempt) {
    return !attempt.released && at >= deadline_of(attempt).at;
  });
  if (late != attempts_.end()) {
    const Deadline deadline = deadline_of(*late);
    late->leg->cut(
        {Status::timeout, fmt::format("{} {}", deadline.what, format_duration(deadline.limit))});
    on_done(*late->leg);
  }
  if (!closed_) set_timer();
}

void Relay::hedge() {
  hedge_at_.reset();
  while (const auto grant = any_running() ? dispatcher_.hedge(ticket_, now()) : std::nullopt) {
    if (launch(*grant, true)) return;
  }
}

// Whatever lies between here and the client may close a connection that stays silent.
void Relay::beat() {
  beat_at_ = now() + heartbeat_interval;
  if (!std::exchange(head_sent_, true)) {
    std::string lines = "Content-Type: text/event-stream\r\nCache-Control: no-cache\r\n";
    append_receipt(lines, handling(nullptr), now());
    responder_.begin(200, lines, std::nullopt);
  }
  responder_.chunk(": waiting\n\n");
  responder_.flush(false);
}

}  // namespace tokenpace::gateway
