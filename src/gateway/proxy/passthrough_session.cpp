#include "gateway/proxy/passthrough_session.h"

#include <bit>

#include "gateway/cluster/cluster_admission.h"
#include "gateway/ownership/list_filter.h"
#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/passthrough_reply.h"
#include "gateway/proxy/passthrough_request.h"
#include "gateway/proxy/request_memory.h"
#include "gateway/proxy/upstream_request.h"
#include "gateway/server/request_router.h"

namespace tokenpace::gateway {
namespace {

// Every API puts its counts near the reply's end, streamed or not.
constexpr std::size_t tail_with_counts = 2'048;

using PathOutcome = routing::PathHealth::Outcome;

const Upstream& target_of(const RequestContext& order) {
  return *order.route->upstreams[std::countr_zero(order.demand.allowed)];
}

// Only under the dispatcher's lock.
routing::PathHealth& path_health(const RequestContext& order, const Upstream& upstream) {
  return upstream.lane->path(hash_of(order.address.rest));
}

PathOutcome path_outcome(const UpstreamRequest& leg, const RequestContext& order) {
  if (order.moved_from != 0 && (leg.status == 404 || leg.status == 405 || leg.status == 501))
    return PathOutcome::missing;
  const routing::Report report = report_of(leg, order);
  if (report.unreachable) return PathOutcome::unreachable;
  if (report.verdict == routing::Report::Verdict::served) return PathOutcome::answered;
  const bool failed = report.verdict != routing::Report::Verdict::blameless || report.retry_after;
  return failed && leg.error_cause != ErrorCause::model ? PathOutcome::failed
                                                        : PathOutcome::refused;
}

class PassthroughSession final : public net::Session, UpstreamRequest::Owner {
 public:
  PassthroughSession(Worker& worker, std::unique_ptr<RequestContext> order,
                     net::Responder& responder)
      : worker_(worker),
        dispatcher_(worker.commons().dispatcher),
        responder_(responder),
        order_(std::move(order)),
        upstream_(&target_of(*order_)),
        policy_(policy_of(order_->request.head.method, order_->address.rest)),
        number_(worker.new_number()) {
    if (runs_a_model(*order_, policy_)) {
      order_->ticket.wake = [this] { worker_.answer(number_, {}); };
      act(dispatcher_.admit(order_->ticket));
    } else if (const auto refusal = dispatcher_.enter(order_->ticket)) {
      act(*refusal);
    } else {
      begin();
    }
  }

  ~PassthroughSession() override {
    worker_.forget(number_);
    leave();
  }
  PassthroughSession(const PassthroughSession&) = delete;
  PassthroughSession& operator=(const PassthroughSession&) = delete;

 private:
  void act(const routing::Decision& decision) {
    if (const auto* grant = std::get_if<routing::Lease>(&decision)) {
      grant_ = *grant;
      begin_wait();
      begin();
    } else if (const auto* refusal = std::get_if<routing::Refusal>(&decision)) {
      ++worker_.commons().turned_away;
      answer_with(problem_of(*refusal, *order_), refusal->retry_after);
    } else {
      worker_.expect(number_, [this](const std::string& /*nothing*/) {
        act(*dispatcher_.collect(order_->ticket));
      });
      worker_.keep_ticking();
    }
  }

  void begin() {
    if (!leg_) ++worker_.commons().passed_through;
    if (policy_.kind == PathPolicy::Kind::list && order_->key != nullptr) {
      list_.emplace(order_->api, order_->address.rest, order_->address.query,
                    [this](std::string_view id) {
                      return may_list(worker_.commons().resources, *order_->key, id);
                    });
    }
    ask();
  }

  void ask() {
    if (list_) order_->address.query = query_ = list_->query();
    if (leg_) worker_.loop().dispose(std::move(leg_));
    leg_ = std::make_unique<UpstreamRequest>(*order_->posting->pools[upstream_->index],
                                             static_cast<UpstreamRequest::Owner&>(*this), *order_,
                                             *upstream_, outbound_for(*order_, *upstream_, {}));
  }

  void begin_wait() {
    if (!order_->may_move) return;
    dispatcher_.exclusively([&] {
      call_ = path_health(*order_, *upstream_)
                  .begin(order_->demand.tenant, hash_of(order_->model), now());
    });
  }

  void end_wait(PathOutcome outcome) {
    if (const auto call = std::exchange(call_, std::nullopt))
      dispatcher_.exclusively([&] { path_health(*order_, *upstream_).end(*call, outcome, now()); });
  }

  // Its usual target may yet answer, which is better than another's 404. A form is left alone,
  // since it may have been given this target's model.
  bool move_back() {
    if (!grant_ || !order_->body) return false;
    dispatcher_.release(order_->ticket, *std::exchange(grant_, std::nullopt), {.tokens = 0}, now());
    order_->demand.allowed = std::exchange(order_->moved_from, 0);
    upstream_ = &target_of(*order_);
    act(dispatcher_.retry(order_->ticket, true, now()));
    return true;
  }

  void leave() {
    end_wait(PathOutcome::refused);
    const std::optional<double> tokens = tokens_reported_in(tail_);
    if (const auto grant = std::exchange(grant_, std::nullopt))
      dispatcher_.release(order_->ticket, *grant, {.tokens = tokens}, now());
    dispatcher_.leave(order_->ticket, tokens, now());
  }

  void answer_with(const Problem& problem, std::optional<Duration> retry_after = std::nullopt) {
    send(responder_, response_for(order_->api, problem, retry_after));
  }

  void on_drained() override {
    if (leg_) leg_->pause(false);
  }

  void on_lost(Loss why) override {
    if (why == Loss::client_left) end_wait(PathOutcome::abandoned);
    worker_.forget(number_);
    if (leg_) leg_->cut({Status::cancelled, ""});
  }

  // A client that has the provider's own key can follow the provider's URLs.
  [[nodiscard]] bool describes_message_batches(const UpstreamRequest& leg) const {
    const std::string_view path = order_->address.rest;
    return path.starts_with("/messages/batches") && !contains(path, "/results") &&
           order_->request.head.method != "HEAD" && !leg.outbound().client_credential;
  }

  void forward(UpstreamRequest& leg) {
    worker_.commons().note_created(*order_, leg.status, leg.output, *upstream_);
    if (grant_) {
      const std::string_view output = leg.output;
      tail_ += output.substr(output.size() - std::min(output.size(), tail_with_counts));
      tail_.erase(0, tail_.size() - std::min(tail_.size(), tail_with_counts));
    }
    if (!std::exchange(begun_, true)) {
      net::append_header(leg.lines, "x-tokenpace-target", upstream_->label);
      const bool whole = !leg.flowing() || describes_message_batches(leg);
      responder_.begin(leg.status, leg.lines, whole ? leg.output.size() : leg.length);
      order_->drop_body();
    }
    responder_.chunk(leg.output);
    leg.output.clear();
  }

  void on_progress(UpstreamRequest& leg) override {
    if (!leg.output.empty()) end_wait(PathOutcome::answered);
    if (list_ || describes_message_batches(leg)) {
      if (leg.output.size() <= UpstreamRequest::most_held_bytes) return;
      leg.cut({Status::cancelled, ""});
      answer_with(list_problem(ListFilter::Step::too_long));
      return;
    }
    forward(leg);
    responder_.flush(false);
    if (responder_.unsent_bytes() > 0) leg.pause(true);
  }

  void on_done(UpstreamRequest& leg) override {
    if (call_) {
      const PathOutcome outcome = path_outcome(leg, *order_);
      end_wait(outcome);
      if (outcome == PathOutcome::missing && move_back()) return;
    }
    if (describes_message_batches(leg)) make_results_urls_relative(leg.output);
    if (!leg.problem && list_ && leg.status / 100 == 2) {
      take_page(leg.output);
    } else if (!leg.problem && (!list_ || !asked_again_)) {
      forward(leg);
      leave();
      responder_.end(false);
    } else if (begun_) {
      responder_.hang_up();
    } else {
      // An error about a later page may quote its cursor, which is another tenant's id.
      answer_with(list_ ? list_problem(ListFilter::Step::unreadable) : *leg.problem);
    }
  }

  void take_page(std::string_view json) {
    const ListFilter::Step step = list_->read_page(json);
    if (step == ListFilter::Step::ask_again) {
      asked_again_ = true;
      ask();
    } else if (step == ListFilter::Step::done) {
      net::Response response = own_page("application/json", list_->page());
      response.headers.push_back({"x-tokenpace-target", upstream_->label});
      send(responder_, response);
    } else {
      answer_with(list_problem(step));
    }
  }

  static Problem list_problem(ListFilter::Step step) {
    if (step == ListFilter::Step::too_long)
      return {502, "list_too_long",
              "The target's list is too long to search for your key's items. Fetch them by id."};
    return {502, "list_unreadable", "The target did not give a list that the gateway can read."};
  }

  Worker& worker_;
  routing::Dispatcher& dispatcher_;
  net::Responder& responder_;
  std::unique_ptr<RequestContext> order_;
  const Upstream* upstream_;
  PathPolicy policy_;
  std::uint64_t number_;
  std::optional<routing::Lease> grant_;
  std::optional<routing::PathHealth::Call> call_;
  std::optional<ListFilter> list_;
  std::string query_, tail_;
  std::unique_ptr<UpstreamRequest> leg_;
  bool begun_ = false, asked_again_ = false;
};

std::unique_ptr<net::Session> start_passage(Worker& worker, std::unique_ptr<RequestContext> order,
                                            net::Responder& responder) {
  return std::make_unique<PassthroughSession>(worker, std::move(order), responder);
}

}  // namespace

std::unique_ptr<net::Session> pass_through(Worker& worker, net::ReceivedRequest&& request,
                                           const Key* key, net::Responder& responder) {
  SharedState& commons = worker.commons();
  const auto lock = lock_if_large(request.body);
  auto order = std::make_unique<RequestContext>(worker.posting(), std::move(request), key);
  const auto is_healthy = [&](const Upstream& upstream) {
    const std::uint64_t tenant = order->demand.tenant;
    const bool runs =
        runs_a_model(*order, policy_of(order->request.head.method, order->address.rest));
    bool healthy = false;
    commons.dispatcher.exclusively([&] {
      healthy =
          !upstream.lane->health.seen_by(tenant, now()).ejected &&
          (!runs || path_health(*order, upstream).admits(tenant, hash_of(order->model), now()));
    });
    return healthy;
  };
  std::optional<Problem> problem = read_passage(*order, commons.resources, is_healthy);
  if (!problem && !reserve_for_attempts(*order, 1)) problem = out_of_memory();
  if (problem) {
    ++commons.turned_away;
    send(responder, response_for(order->api, *problem));
    return nullptr;
  }
  return commons.replica != nullptr
             ? pass_turnstile(worker, std::move(order), responder, start_passage)
             : start_passage(worker, std::move(order), responder);
}

}  // namespace tokenpace::gateway
