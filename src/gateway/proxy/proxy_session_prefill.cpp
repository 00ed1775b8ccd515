// How a ProxySession pairs its upstream request, the decode, with a prefill on another server.

#include <fmt/format.h>

#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/proxy_session.h"

namespace tokenpace::gateway {

void ProxySession::split(Attempt& attempt) {
  const auto place = static_cast<std::size_t>(&attempt - attempts_.data());
  auto side = std::make_unique<disaggregation::PrefillRequest>(
      worker_, context_, [this, place] { after_prefill(attempts_[place]); });
  if (attempt.split) {
    attempt.split->cancel(routing::Report::Verdict::blameless);
    worker_.loop().dispose(std::move(attempt.split));
  }
  if (!side->begin(attempt.options)) return;
  attempt.split = std::move(side);
  send_decode(attempt);
}

void ProxySession::send_decode(Attempt& attempt) {
  const Upstream& upstream = *context_.route->upstreams[attempt.lease.index];
  if (attempt.upstream_request) attempt.upstream_request->cut({Status::cancelled, ""});
  send_upstream(attempt,
                attempt.split->holds_decode()
                    ? Outbound{.api = context_.api, .stream = context_.stream}
                    : outbound_for(context_, upstream, attempt.split->for_decode(attempt.options)));
}

void ProxySession::after_prefill(Attempt& attempt) {
  disaggregation::PrefillRequest& side = *attempt.split;
  if (side.succeeded()) {
    if (!side.at_once()) send_decode(attempt);
    attempt.upstream_request->cached_at_prefill = side.upstream_request().record.cached_tokens;
    return;
  }
  if (committed_ == nullptr && side.begin_again(attempt.options)) {
    send_decode(attempt);
    return;
  }
  const Record& failure = side.upstream_request().record;
  const std::string cause = failure.safe_error.value_or(failure.error.value_or(""));
  attempt.upstream_request->cut(
      {failure.status, fmt::format("prefill at {}: {}", failure.target, cause)});
  attempt.upstream_request->record.http_status = failure.http_status;
  attempt.upstream_request->problem = problem_of(failure);
  release(attempt, {});
  if (!any_running()) deliver(attempt);
}

}  // namespace tokenpace::gateway
