// How a ProxySession pairs an attempt with a side request at another target.

#include <fmt/format.h>

#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/proxy_session.h"

namespace tokenpace::gateway {

// Without a target for its side request, the attempt goes alone.
void ProxySession::begin(Attempt& attempt, Outbound&& outbound) {
  if (attempt.side) {
    attempt.side->on_end = [this, place = &attempt - attempts_.data()] {
      after_side_request(attempts_[static_cast<std::size_t>(place)]);
    };
    if (attempt.side->begin(attempt.options)) {
      send_with_side_request(attempt);
      return;
    }
    worker_.loop().dispose(std::move(attempt.side));
  }
  send_upstream(attempt, std::move(outbound));
}

void ProxySession::send_with_side_request(Attempt& attempt) {
  const Upstream& upstream = *context_.route->upstreams[attempt.lease.index];
  if (attempt.upstream_request) attempt.upstream_request->cut({Status::cancelled, ""});
  send_upstream(attempt,
                attempt.side->delays_attempt()
                    ? Outbound{.api = context_.api, .stream = context_.stream}
                    : outbound_for(context_, upstream, attempt.side->for_attempt(attempt.options)));
}

void ProxySession::after_side_request(Attempt& attempt) {
  SideRequest& side = *attempt.side;
  if (side.succeeded()) {
    if (side.comes_first()) send_with_side_request(attempt);
    attempt.upstream_request->cached_at_side = side.upstream_request().record.cached_tokens;
    return;
  }
  if (committed_ == nullptr && side.retry(attempt.options)) {
    send_with_side_request(attempt);
    return;
  }
  const Record& failure = side.upstream_request().record;
  const std::string cause = failure.safe_error.value_or(failure.error.value_or(""));
  attempt.upstream_request->cut(
      {failure.status, fmt::format("{} at {}: {}", side.purpose(), failure.target, cause)});
  attempt.upstream_request->record.http_status = failure.http_status;
  attempt.upstream_request->problem = problem_of(failure);
  release(attempt, {});
  if (!any_running()) deliver(attempt);
}

}  // namespace tokenpace::gateway
