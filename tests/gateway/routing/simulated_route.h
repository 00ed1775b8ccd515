#pragma once

// The fixture of the dispatcher's tests.

#include <gtest/gtest.h>

#include <cmath>
#include <deque>

#include "gateway/routing/dispatcher.h"

namespace tokenpace::routing {

using Verdict = Report::Verdict;
using Why = Refusal::Why;

// A route on a simulated clock.
struct Routing : testing::Test {
  UpstreamState& add_target(double quality = 0, std::optional<std::int64_t> cap = {}) {
    UpstreamState& state =
        *route.candidates.emplace_back(Candidate{std::make_shared<UpstreamState>(), quality}).state;
    state.limits.max_concurrency = cap;
    return state;
  }

  Ticket& ticket(Priority priority = Priority::standard, std::uint64_t tenant = 0) {
    return tickets.emplace_back(Ticket{.route_request = {.route = &route,
                                                         .tokens = 100,
                                                         .clauses = clauses,
                                                         .priority = priority,
                                                         .tenant = tenant,
                                                         .at = at},
                                       .wake = [] {}});
  }

  Lease granted(Ticket& one) { return std::get<Lease>(dispatcher.admit(one)); }

  void finish(Ticket& one, Lease lease, double ms, const Pace& pace = {}) {
    at += from_ms(ms);
    dispatcher.answered(one, lease, at);
    dispatcher.release(one, lease, {.verdict = Verdict::served, .pace = pace}, at);
    dispatcher.leave(one, {}, at);
  }

  // Sends them one after another, and returns how many each target got.
  std::vector<int> send(int count, const std::vector<double>& ms,
                        const std::vector<Pace>& paces = {{}, {}, {}}) {
    std::vector<int> got(ms.size());
    for (int i = 0; i < count; ++i) {
      Ticket& one = ticket();
      const Lease lease = granted(one);
      ++got[lease.index];
      finish(one, lease, ms[lease.index] * std::exp(0.05 * random.normal()), paces[lease.index]);
    }
    return got;
  }

  Dispatcher dispatcher{1};
  Random random{2};
  RoutePolicy route;
  std::vector<Clause> clauses;
  std::deque<Ticket> tickets;
  Instant at{1h};
};

}  // namespace tokenpace::routing
