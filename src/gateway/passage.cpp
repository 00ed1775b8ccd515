#include "gateway/passage.h"

#include <bit>

#include "gateway/front.h"
#include "gateway/outcomes.h"

namespace tokenpace::gateway {

Passage::Passage(Worker& worker, net::ReceivedRequest&& request, const Key* key,
                 net::Responder& responder)
    : dispatcher_(worker.commons().dispatcher),

      responder_(responder),
      order_(worker.posting(), worker.commons().held_bytes, std::move(request), key) {
  const auto is_healthy = [&](const Upstream& upstream) {
    bool ejected = false;
    dispatcher_.exclusively([&] { ejected = upstream.lane->health.ejected(); });
    return !ejected;
  };
  if (const auto problem = read_passage(order_, worker.commons().pins, is_healthy)) {
    answer_with(*problem);
    return;
  }
  // It may be a call of a model that the gateway does not know as one.

  if (const auto refusal =
          order_.request.head.method == "POST" ? dispatcher_.enter(order_.ticket) : std::nullopt) {
    answer_with(problem_of(*refusal, order_), refusal->retry_after);
    return;
  }
  ++worker.commons().passed_through;
  const Upstream& upstream = *order_.route->upstreams[std::countr_zero(order_.demand.allowed)];
  leg_.emplace(*order_.posting->pools[upstream.index], static_cast<Leg::Owner&>(*this), order_,
               upstream, outbound_for(order_, upstream, {}));
}

Passage::~Passage() { dispatcher_.leave(order_.ticket, std::nullopt, now()); }

void Passage::answer_with(const Problem& problem, std::optional<Duration> retry_after) {
  gateway::send(responder_, response_for(order_.api, problem, retry_after));
}

void Passage::on_drained() { leg_->pause(false); }

void Passage::on_lost(Loss /*why*/) { leg_->cut({Status::cancelled, ""}); }

void Passage::send(Leg& leg) {
  if (!std::exchange(begun_, true)) {
    net::append_header(leg.lines, "x-tokenpace-target", leg.upstream().label);
    responder_.begin(leg.status, leg.lines, leg.flowing() ? leg.length : leg.output.size());
  }
  responder_.chunk(leg.output);
  leg.output.clear();
}

void Passage::on_progress(Leg& leg) {
  send(leg);
  responder_.flush(false);
  if (responder_.unsent_bytes() > 0) leg.pause(true);
}

void Passage::on_done(Leg& leg) {
  if (!leg.problem) {
    send(leg);
    responder_.end(false);
  } else if (begun_) {
    responder_.hang_up();
  } else {
    answer_with(*leg.problem);
  }
}

}  // namespace tokenpace::gateway
