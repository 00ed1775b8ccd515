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
  constexpr Duration least = 125ms, untried = 5s;
  const Duration slow =
      waits_ms_.empty() ? untried : std::max(from_ms(waits_ms_.quantile(0.95)), least);
  const Unanswered::Request request{.tenant = tenant,
                                    .sent_at = at,
                                    .due_at = at + slow,
                                    .slow_at = at + slow,
                                    .late_at = at + (2 * slow),
                                    .varies = true};
  const Probe probe = health_.seen_by(tenant, at).probe;
  health_.begin_probe(tenant, probe, request.late_at);
  used_at_ = at;
  return {tenant, model, at, probe,
          unanswered_.add(request, [&] { return std::max<Duration>(4 * slow, 1min); })};
}

void PathHealth::end(const Call& call, Outcome outcome, Instant at) {
  unanswered_.remove(call.watched_as);
  const double ms = to_ms(at - call.at);
  const auto fail = [&](Failure how) {
    health_.failed(call.tenant, how, call.at, at);
    health_.probe_failed(call.tenant, call.probe, how, at);
  };
  constexpr double least_ms = 100;
  if (outcome == Outcome::answered) {
    waits_ms_.add(ms);
    unanswered_.answered(call.at, at);
    health_.answered(call.tenant, at);
    health_.succeeded(call.tenant);
  } else if (outcome == Outcome::failed || outcome == Outcome::unreachable) {
    fail(outcome == Outcome::failed ? Failure::error : Failure::unreachable);
  } else if (outcome == Outcome::abandoned && ms > std::max(waits_ms_.quantile(0.95), least_ms)) {
    fail(Failure::hang);
  } else {
    if (outcome == Outcome::missing) health_.deny(call.tenant, call.model, at);
    health_.probe_told_nothing(call.tenant, call.probe, at);
  }
}

}  // namespace tokenpace::routing
