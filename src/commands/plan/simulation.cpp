#include "commands/plan/simulation.h"

#include <algorithm>
#include <cmath>
#include <list>

#include "gateway/routing/dispatcher.h"
#include "stats/moments.h"

namespace tokenpace::plan {
namespace {

// More replicas are simulated as this many, with their share of the traffic.
constexpr std::int64_t most_replicas = 24;
constexpr double hit_ms = 1, usual_hedge_spend = 0.1;

Instant instant_at(double ms) { return Instant(24h + from_ms(ms)); }

class Simulation {
 public:
  Simulation(const Traffic& traffic, const ServerModel& model, const Scenario& scenario,
             const Assumptions& assumptions, std::span<const Clause> clauses)
      : traffic_(traffic), model_(model), clauses_(clauses) {
    const auto has = [&](Change change) { return std::ranges::count(scenario.with, change) > 0; };
    const std::int64_t count = std::min(scenario.replicas, most_replicas);
    scale_ = scenario.scale * static_cast<double>(count) / static_cast<double>(scenario.replicas);
    caches_ = has(Change::cache);
    route_.affinity = count > 1 && (traffic.affinity || has(Change::affinity));
    if (traffic.hedging || has(Change::hedge)) route_.hedge_spend = usual_hedge_spend;
    replicas_.reserve(count);
    for (std::int64_t i = 0; i < count; ++i) {
      replicas_.push_back(make_replica(model, assumptions));
      route_.candidates.push_back({.state = std::make_shared<routing::UpstreamState>(),
                                   .model = 0,
                                   .identity = Random(i).next()});
      route_.candidates.back().state->limits.max_concurrency = traffic.max_concurrency;
    }
    found_.outcomes.resize(scenario.once ? traffic.requests.size() : length());
  }

  Simulated run() && {
    const auto users = static_cast<double>(traffic_.users.value_or(0));
    idle_users_ = traffic_.users ? std::max<std::int64_t>(std::llround(users * scale_), 1) : 0;
    std::vector<Replica::Event> events;
    while (sent_ < found_.outcomes.size() || !calls_.empty()) {
      Replica& replica = **std::ranges::min_element(replicas_, {}, &Replica::next_at);
      const double arrival = next_arrival();
      const double hedge = hedges_.empty() ? never : hedges_.begin()->first;
      const double next = std::min({arrival, replica.next_at(), hedge});
      at_ = next == never ? at_ + 10 : next;
      if (next == never) {
        dispatcher_.tick(instant_at(at_));
      } else if (at_ == replica.next_at()) {
        events.clear();
        replica.step(events);
        for (const auto& [job, ended] : events)
          ended ? end(attempt_of(*job)) : first_token(attempt_of(*job));
      } else if (at_ == arrival) {
        arrive();
      } else {
        send_hedge(*hedges_.begin()->second);
      }
      while (!woken_.empty()) {
        Call& call = *woken_.front();
        woken_.pop_front();
        if (const auto decision = dispatcher_.collect(call.ticket)) follow(call, *decision);
      }
    }
    return conclude();
  }

 private:
  struct Call;
  struct Attempt : Job {
    Call* call = nullptr;
    routing::Lease lease;
    double first_token_at = 0;
    bool running = false;
  };
  struct Call {
    std::size_t number = 0;
    const Request* request = nullptr;
    double began_at = 0;
    std::vector<routing::PrefixMark> marks;
    routing::Ticket ticket;
    std::array<Attempt, 2> attempts;
    std::optional<std::multimap<double, Call*>::iterator> hedge;
    std::list<Call>::iterator place;
  };

  static Attempt& attempt_of(Job& job) { return static_cast<Attempt&>(job); }

  // Whole loops, and many times as many requests as are open at once.
  [[nodiscard]] std::size_t length() const {
    constexpr double fewest = 8'000, most = 20'000, times_those_open = 40;
    double busy_ms = 0;
    for (const Request& request : traffic_.requests)
      busy_ms += model_.fixed_ms + (model_.prefill_ms * request.input) +
                 (model_.token_ms * request.output);
    const double wanted =
        std::clamp(times_those_open * scale_ * busy_ms / traffic_.span_ms(), fewest, most);
    return traffic_.requests.size() * static_cast<std::size_t>(std::ceil(
                                          wanted / static_cast<double>(traffic_.requests.size())));
  }

  [[nodiscard]] double next_arrival() const {
    if (sent_ == found_.outcomes.size()) return never;
    if (traffic_.users) return idle_users_ > 0 ? at_ : never;
    const auto [loop, place] =
        std::div(static_cast<std::int64_t>(sent_), std::ssize(traffic_.requests));
    return std::max(
        ((static_cast<double>(loop) * traffic_.span_ms()) + traffic_.requests[place].at_ms) /
            scale_,
        at_);
  }

  void arrive() {
    const std::size_t number = sent_++;
    const Request& request = traffic_.requests[number % traffic_.requests.size()];
    if (request.doomed || request.hit || (caches_ && request.repeat)) {
      const double ms = request.doomed ? never : hit_ms;
      found_.outcomes[number] = {ms, ms, ms, request.doomed ? never : NAN};
      found_.hit_share += request.doomed ? 0 : 1;
      return;
    }
    --idle_users_;
    Call& call = calls_.emplace_front();
    call.place = calls_.begin();
    call.number = number;
    call.request = &request;
    call.began_at = at_;
    const std::size_t loop = number / traffic_.requests.size();
    for (const Mark& mark : request.marks)
      call.marks.push_back({mark.hash + (mark.common ? 0 : Random(loop).next()), mark.tokens});
    call.ticket.route_request = {
        .route = &route_,
        .kind = request.stream ? routing::Kind::streamed : routing::Kind::whole,
        .tokens = request.input,
        .clauses = clauses_,
        .at = instant_at(at_)};
    if (route_.affinity) call.ticket.route_request.prefix = call.marks;
    // A gateway that has been running knows its targets, so this one is not left to find them.
    if (number < 20 * replicas_.size()) {
      const auto emptiest = std::ranges::min_element(
          route_.candidates, {}, [](const auto& each) { return each.state->in_flight; });
      call.ticket.route_request.allowed = routing::bit(emptiest - route_.candidates.begin());
    }
    call.ticket.wake = [this, &call] { woken_.push_back(&call); };
    follow(call, dispatcher_.admit(call.ticket));
  }

  void follow(Call& call, const routing::Decision& decision) {
    if (const auto* lease = std::get_if<routing::Lease>(&decision)) {
      launch(call, 0, *lease);
      if (lease->hedge_after)
        call.hedge = hedges_.emplace(at_ + std::max(to_ms(*lease->hedge_after), 0.0), &call);
    } else if (std::holds_alternative<routing::Refusal>(decision)) {
      close(call, {never, never, never, never});
    }
  }

  // A request has the same luck in every scenario, so that they differ only by what was changed.
  void launch(Call& call, std::size_t place, const routing::Lease& lease) {
    Attempt& attempt = call.attempts.at(place);
    const Request& request = *call.request;
    attempt.input = request.input;
    attempt.output = request.output;
    attempt.cached = std::min(request.cached.value_or(0), request.input);
    attempt.marks = call.marks;
    attempt.noise = model_.noise[Random((2 * call.number) + place).next() % model_.noise.size()];
    attempt.call = &call;
    attempt.lease = lease;
    attempt.running = true;
    replicas_[lease.index]->submit(attempt, at_);
  }

  void forget_hedge(Call& call) {
    if (call.hedge) hedges_.erase(*call.hedge);
    call.hedge.reset();
  }

  void send_hedge(Call& call) {
    forget_hedge(call);
    if (const auto lease = dispatcher_.hedge(call.ticket, instant_at(at_))) {
      ++found_.hedged_share;
      launch(call, 1, *lease);
    }
  }

  void commit(Attempt& winner) {
    using enum routing::Report::Verdict;
    Call& call = *winner.call;
    forget_hedge(call);
    dispatcher_.answered(call.ticket, winner.lease, instant_at(at_));
    for (Attempt& other : call.attempts) {
      if (&other == &winner || !std::exchange(other.running, false)) continue;
      replicas_[other.lease.index]->cancel(other, at_);
      charge(other.input, 0, 0);
      dispatcher_.release(call.ticket, other.lease,
                          {.verdict = &other < &winner ? outrun : blameless}, instant_at(at_));
    }
  }

  void first_token(Attempt& attempt) {
    attempt.first_token_at = at_;
    if (attempt.call->request->stream) commit(attempt);
  }

  void end(Attempt& attempt) {
    Call& call = *attempt.call;
    const Request& request = *call.request;
    if (!request.stream) commit(attempt);
    const double generation_ms = request.stream ? at_ - attempt.first_token_at : 0;
    const double total_ms = at_ - call.began_at;
    const Outcome outcome{
        total_ms - generation_ms, total_ms - ((1 - request.thinking) * generation_ms), total_ms,
        request.stream && request.output > 1 ? generation_ms / (request.output - 1) : NAN};
    routing::Report report{.verdict = routing::Report::Verdict::served,
                           .pace = {.thinking_ms = outcome.ttfo_ms - outcome.ttft_ms,
                                    .tokens = request.output,
                                    .output_tokens = request.output},
                           .cached_share = attempt.cached / std::max(attempt.input, 1.0)};
    if (!std::isnan(outcome.tpot_ms)) report.pace.tpot_ms = outcome.tpot_ms;
    dispatcher_.release(call.ticket, attempt.lease, report, instant_at(at_));
    charge(attempt.input - attempt.cached, attempt.cached, attempt.output);
    input_ += attempt.input;
    found_.cached_share += attempt.cached;
    close(call, outcome);
  }

  void charge(double fresh, double cached, double output) {
    if (const auto& usd = model_.usd_per_token)
      usd_ += ((*usd)[0] * fresh) + ((*usd)[1] * cached) + ((*usd)[2] * output);
  }

  void close(Call& call, const Outcome& outcome) {
    found_.outcomes[call.number] = outcome;
    dispatcher_.leave(call.ticket, std::nullopt, instant_at(at_));
    calls_.erase(call.place);
    ++idle_users_;
  }

  Simulated conclude() {
    const auto count = static_cast<double>(sent_);
    if (model_.usd_per_token) found_.usd_per_request = usd_ / count;
    found_.cached_share /= std::max(input_, 1.0);
    found_.hit_share /= count;
    found_.hedged_share /= count;
    std::array<stats::Moments, 4> quarters;
    for (std::size_t i = 0; i < sent_; ++i) {
      if (const double ms = found_.outcomes[i].total_ms; ms != never)
        quarters.at(4 * i / sent_).add(ms);
    }
    found_.overloaded = quarters[1].mean > 1.8 * quarters[0].mean &&
                        quarters[2].mean > 1.3 * quarters[1].mean &&
                        quarters[3].mean > 1.15 * quarters[2].mean;
    for (std::size_t i = 0; i < sent_; ++i) {
      if (traffic_.requests[i % traffic_.requests.size()].beside)
        found_.outcomes[i] = {NAN, NAN, NAN, NAN};
    }
    return std::move(found_);
  }

  const Traffic& traffic_;
  const ServerModel& model_;
  std::span<const Clause> clauses_;
  double scale_ = 1;
  bool caches_ = false;
  routing::RoutePolicy route_;
  routing::Dispatcher dispatcher_{1};
  std::vector<std::unique_ptr<Replica>> replicas_;

  double at_ = 0, usd_ = 0, input_ = 0;
  std::size_t sent_ = 0;
  std::int64_t idle_users_ = 0;
  std::list<Call> calls_;
  std::deque<Call*> woken_;
  std::multimap<double, Call*> hedges_;
  Simulated found_;
};

}  // namespace

Simulated simulate(const Traffic& traffic, const ServerModel& model, const Scenario& scenario,
                   const Assumptions& assumptions, std::span<const Clause> clauses) {
  return Simulation(traffic, model, scenario, assumptions, clauses).run();
}

}  // namespace tokenpace::plan
