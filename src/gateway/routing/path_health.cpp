#include "gateway/routing/path_health.h"

#include <algorithm>

namespace tokenpace::routing {

bool PathHealth::admits(std::uint64_t tenant, std::uint64_t model, Instant at) {
  for (const auto& hung : unanswered_.take_hung(at)) health_.is_late(hung.tenant, hung.sent_at, at);
  health_.count_call(tenant);
  if (health_.lacks(tenant, model, at)) return false;
  const Health::View view = health_.seen_by(tenant, at);
  return view.ejected ? view.probe != Probe::none : !unanswered_.turns_away(tenant, at);
}

PathHealth::Call PathHealth::begin(std::uint64_t tenant, std::uint64_t model, Instant at) {
  Unanswered::Request request{.tenant = tenant, .sent_at = at, .varies = true};
  request.expect_within(at, waits_ms_.empty() ? to_ms(untried_patience) : slow_ms());
  request.due_at = request.slow_at;
  const Probe probe = health_.seen_by(tenant, at).probe;
  health_.begin_probe(tenant, probe, request.late_at);
  used_at_ = at;
  return {tenant, model, at, probe, unanswered_.add(request, [&] {
            return std::max<Duration>(hang_multiple * (request.slow_at - at), unforeseen_patience);
          })};
}

void PathHealth::end(const Call& call, Outcome outcome, Instant at) {
  unanswered_.remove(call.watched_as);
  const auto fail = [&](Failure how) {
    health_.failed(call.tenant, how, call.at, at);
    health_.probe_failed(call.tenant, call.probe, how, at);
  };
  if (outcome == Outcome::answered) {
    waits_ms_.add(to_ms(at - call.at));
    unanswered_.answered(call.at, at);
    health_.answered(call.tenant, at);
    health_.succeeded(call.tenant);
  } else if (outcome == Outcome::failed || outcome == Outcome::unreachable) {
    fail(outcome == Outcome::failed ? Failure::error : Failure::unreachable);
  } else if (outcome == Outcome::abandoned && is_overdue(at - call.at, slow_ms())) {
    fail(Failure::hang);
  } else {
    if (outcome == Outcome::missing) health_.deny(call.tenant, call.model, at);
    health_.probe_told_nothing(call.tenant, call.probe, at);
  }
}

}  // namespace tokenpace::routing
