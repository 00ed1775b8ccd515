// How a relay pairs its leg, the decode, with a prefill on another server.

#include <fmt/format.h>

#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/proxy_session.h"

namespace tokenpace::gateway {

void ProxySession::split(Attempt& attempt) {
  const auto place = static_cast<std::size_t>(&attempt - attempts_.data());
  auto side = std::make_unique<disaggregation::PrefillRequest>(
      worker_, order_, [this, place] { after_prefill(attempts_[place]); });
  if (attempt.split) {
    attempt.split->cancel(routing::Report::Verdict::blameless);
    worker_.loop().dispose(std::move(attempt.split));
  }
  if (!side->begin(attempt.manner)) return;
  attempt.split = std::move(side);
  send_decode(attempt);
}

void ProxySession::send_decode(Attempt& attempt) {
  const Upstream& upstream = *order_.route->upstreams[attempt.grant.index];
  if (attempt.leg) attempt.leg->cut({Status::cancelled, ""});
  send_leg(attempt,
           attempt.split->holds_decode()
               ? Outbound{.api = order_.api, .stream = order_.stream}
               : outbound_for(order_, upstream, attempt.split->for_decode(attempt.manner)));
}

void ProxySession::after_prefill(Attempt& attempt) {
  disaggregation::PrefillRequest& side = *attempt.split;
  if (side.succeeded()) {
    if (!side.at_once()) send_decode(attempt);
    attempt.leg->cached_at_prefill = side.leg().record.cached_tokens;
    return;
  }
  if (committed_ == nullptr && side.begin_again(attempt.manner)) {
    send_decode(attempt);
    return;
  }
  const Record& failure = side.leg().record;
  const std::string cause = failure.safe_error.value_or(failure.error.value_or(""));
  attempt.leg->cut({failure.status, fmt::format("prefill at {}: {}", failure.target, cause)});
  attempt.leg->record.http_status = failure.http_status;
  attempt.leg->problem = problem_of(failure);
  release(attempt, {});
  if (!any_running()) deliver(attempt);
}

}  // namespace tokenpace::gateway
