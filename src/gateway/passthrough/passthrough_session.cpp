#include "gateway/passthrough/passthrough_session.h"

#include <bit>

#include "gateway/ownership/list_filter.h"
#include "gateway/passthrough/foreign_list.h"
#include "gateway/passthrough/passthrough_record.h"
#include "gateway/passthrough/passthrough_reply.h"
#include "gateway/passthrough/passthrough_request.h"
#include "gateway/passthrough/token_count.h"
#include "gateway/proxy/cluster_admission.h"
#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/request_memory.h"
#include "gateway/proxy/request_outcome.h"
#include "gateway/proxy/responses.h"
#include "gateway/proxy/upstream_request.h"

namespace tokenpace::gateway {
namespace {

// Every API puts its counts near the reply's end, streamed or not.
constexpr std::size_t tail_with_counts = 2'048;

using PathOutcome = routing::PathHealth::Outcome;

const Upstream& target_of(const RequestContext& context) {
  return *context.route->upstreams[std::countr_zero(context.route_request.allowed)];
}

// Only under the dispatcher's lock.
routing::PathHealth& path_health(const RequestContext& context, const Upstream& upstream) {
  return upstream.state->path(hash_of(context.address.rest));
}

PathOutcome path_outcome(const UpstreamRequest& upstream_request, const RequestContext& context) {
  if (context.moved_from != 0 && upstream_request.lacks_path()) return PathOutcome::missing;
  const routing::Report report = report_of(upstream_request, context);
  if (report.unreachable) return PathOutcome::unreachable;
  if (report.verdict == routing::Report::Verdict::served) return PathOutcome::answered;
  const bool failed = report.verdict != routing::Report::Verdict::blameless || report.retry_after;
  return failed && upstream_request.error_cause != ErrorCause::model ? PathOutcome::failed
                                                                     : PathOutcome::refused;
}

class PassthroughSession final : public net::Session, UpstreamRequest::Owner {
 public:
  PassthroughSession(Worker& worker, std::unique_ptr<RequestContext> context,
                     net::Responder& responder)
      : worker_(worker),
        dispatcher_(worker.shared_state().dispatcher),
        responder_(responder),
        context_(std::move(context)),
        upstream_(&target_of(*context_)),
        policy_(policy_of(context_->request.head.method, context_->address.rest)),
        inbox_(worker) {
    if (runs_a_model(*context_, policy_)) {
      context_->ticket.wake = inbox_.sender();
      act(dispatcher_.admit(context_->ticket));
    } else if (const auto refusal = dispatcher_.enter(context_->ticket)) {
      act(*refusal);
    } else {
      begin();
    }
  }

  ~PassthroughSession() override { leave(); }

 private:
  void act(const routing::Decision& decision) {
    if (const auto* lease = std::get_if<routing::Lease>(&decision)) {
      lease_ = *lease;
      begin_wait();
      begin();
    } else if (const auto* refusal = std::get_if<routing::Refusal>(&decision)) {
      turn_away(problem_of(*refusal, *context_), refusal->retry_after);
    } else {
      inbox_.await([this] { act(*dispatcher_.collect(context_->ticket)); });
      worker_.keep_ticking();
    }
  }

  void turn_away(const Problem& problem, Duration retry_after) {
    if (std::exchange(context_->wants_record, false)) {
      refuse(worker_, *context_, responder_, problem, retry_after);
      return;
    }
    ++worker_.shared_state().turned_away;
    answer_with(problem, retry_after);
  }

  void record() {
    if (lease_ && upstream_request_ && std::exchange(context_->wants_record, false))
      record_passthrough(worker_, *context_, *lease_, upstream_request_);
  }

  void begin() {
    if (!upstream_request_ && !context_->wants_record) ++worker_.shared_state().passed_through;
    if (policy_.kind == PathPolicy::Kind::list && context_->key != nullptr) {
      list_.emplace(context_->api, context_->address.rest, context_->address.query,
                    [this](std::string_view id) {
                      return may_list(worker_.shared_state().resources, *context_->key, id);
                    });
    }
    const bool is_spoken = speaks(*upstream_, *context_);
    if (!is_spoken && may_need_translation(*upstream_, *context_)) {
      count_in_translation();
    } else if (is_spoken || !answer_another_way({})) {
      ask();
    }
  }

  // For a target that lacks the path. False where there is no other way.
  bool answer_another_way(std::string_view refusal) {
    if (converts_list_) return false;
    converts_list_ = ask_for_targets_own_list(*context_, *upstream_);
    if (converts_list_) {
      ask();
      return true;
    }
    const auto own_reply = context_->dialect.client.own_reply;
    auto reply = own_reply != nullptr ? own_reply(context_->address.rest, context_->body, refusal)
                                      : std::nullopt;
    if (reply) send(responder_, own_page("application/json", std::move(*reply)));
    return reply.has_value();
  }

  void ask() {
    if (list_) context_->address.query = query_ = list_->query();
    send_upstream(outbound_for(*context_, *upstream_, {}));
  }

  void send_upstream(Outbound&& outbound) {
    if (upstream_request_) worker_.loop().dispose(std::move(upstream_request_));
    upstream_request_ = std::make_unique<UpstreamRequest>(
        static_cast<UpstreamRequest::Owner&>(*this), *context_, *upstream_, std::move(outbound));
  }

  void count_in_translation() {
    auto next = count_.emplace(*context_, *upstream_).begin();
    if (auto* outbound = std::get_if<Outbound>(&next)) {
      send_upstream(std::move(*outbound));
    } else {
      send(responder_, std::get<net::Response>(next));
    }
  }

  void begin_wait() {
    if (!context_->may_move) return;
    dispatcher_.exclusively([&] {
      call_ = path_health(*context_, *upstream_)
                  .begin(context_->route_request.tenant, hash_of(context_->model), worker_.now());
    });
  }

  void end_wait(PathOutcome outcome) {
    if (const auto call = std::exchange(call_, std::nullopt))
      dispatcher_.exclusively(
          [&] { path_health(*context_, *upstream_).end(*call, outcome, worker_.now()); });
  }

  // Its usual target may yet answer, which is better than another's 404.
  bool move_back() {
    if (!lease_) return false;
    dispatcher_.release(context_->ticket, *std::exchange(lease_, std::nullopt), {.tokens = 0},
                        worker_.now());
    context_->route_request.allowed = std::exchange(context_->moved_from, 0);
    upstream_ = &target_of(*context_);
    act(dispatcher_.retry(context_->ticket, true, worker_.now()));
    return true;
  }

  void leave() {
    end_wait(PathOutcome::refused);
    const std::optional<double> tokens = tokens_reported_in(tail_);
    if (const auto lease = std::exchange(lease_, std::nullopt))
      dispatcher_.release(context_->ticket, *lease, {.tokens = tokens}, worker_.now());
    dispatcher_.leave(context_->ticket, tokens, worker_.now());
  }

  void answer_with(const Problem& problem, std::optional<Duration> retry_after = std::nullopt) {
    send(responder_, response_for(context_->api, problem, retry_after));
  }

  void on_drained() override {
    if (upstream_request_) upstream_request_->pause(false);
  }

  void on_lost(Loss why) override {
    if (why == Loss::client_left) end_wait(PathOutcome::abandoned);
    inbox_.cancel();
    if (upstream_request_) upstream_request_->cut(cut_for(why, *context_, true, worker_.now()));
    record();
    if (std::exchange(context_->wants_record, false))
      give_up_unsent(worker_, *context_, responder_, why);
  }

  // A client that has the provider's own key can follow the provider's URLs.
  [[nodiscard]] bool describes_message_batches(const UpstreamRequest& upstream_request) const {
    const std::string_view path = context_->address.rest;
    return path.starts_with("/messages/batches") && !contains(path, "/results") &&
           context_->request.head.method != "HEAD" &&
           !upstream_request.outbound().client_credential;
  }

  void forward(UpstreamRequest& upstream_request) {
    worker_.shared_state().note_created(*context_, upstream_request.status, upstream_request.output,
                                        *upstream_);
    if (lease_) {
      const std::string_view output = upstream_request.output;
      tail_ += output.substr(output.size() - std::min(output.size(), tail_with_counts));
      tail_.erase(0, tail_.size() - std::min(tail_.size(), tail_with_counts));
    }
    if (!std::exchange(begun_, true)) {
      net::append_header(upstream_request.lines, "x-tokenpace-target", upstream_->label);
      if (upstream_request.request_id)
        context_->request.head.request_id = *upstream_request.request_id;
      const bool whole = !upstream_request.flowing() || describes_message_batches(upstream_request);
      responder_.begin(upstream_request.status, upstream_request.lines,
                       whole ? upstream_request.output.size() : upstream_request.length);
      context_->drop_body();
    }
    responder_.chunk(upstream_request.output);
    upstream_request.output.clear();
  }

  void on_progress(UpstreamRequest& upstream_request) override {
    if (!upstream_request.output.empty()) end_wait(PathOutcome::answered);
    if (list_ || count_ || converts_list_ || may_get_foreign_list(*context_, *upstream_) ||
        describes_message_batches(upstream_request)) {
      if (upstream_request.output.size() <= UpstreamRequest::most_held_bytes) return;
      upstream_request.cut({Status::cancelled, ""});
      answer_with(list_problem(ListFilter::Step::too_long));
      return;
    }
    forward(upstream_request);
    responder_.flush(false);
    if (responder_.unsent_bytes() > 0) upstream_request.pause(true);
  }

  void on_done(UpstreamRequest& upstream_request) override {
    if (call_) {
      const PathOutcome outcome = path_outcome(upstream_request, *context_);
      end_wait(outcome);
      if (outcome == PathOutcome::missing && move_back()) return;
    }
    if (count_) {
      send(responder_, count_->answer(upstream_request));
      return;
    }
    if (!begun_ && upstream_request.lacks_path() && may_need_translation(*upstream_, *context_)) {
      count_in_translation();
      return;
    }
    if (!converts_list_ && may_get_foreign_list(*context_, *upstream_)) {
      converts_list_ = is_foreign_list(upstream_request.output);
      // The target may look for its key in another header.
      if (upstream_request.status == 401 && answer_another_way({})) return;
    }
    if (!begun_ && upstream_request.lacks_path() && answer_another_way(upstream_request.output))
      return;
    record();
    if (describes_message_batches(upstream_request))
      make_results_urls_relative(upstream_request.output);
    if (!upstream_request.problem && converts_list_ && upstream_request.status / 100 == 2) {
      send(responder_,
           own_page("application/json", converted_list(context_->dialect, upstream_request.output,
                                                       worker_.shared_state().epoch.wall)));
    } else if (!upstream_request.problem && list_ && upstream_request.status / 100 == 2) {
      take_page(upstream_request.output);
    } else if (!upstream_request.problem && (!list_ || !asked_again_)) {
      forward(upstream_request);
      leave();
      responder_.end(false);
    } else if (begun_) {
      responder_.hang_up();
    } else {
      // An error about a later page may quote its cursor, which is another tenant's id.
      answer_with(list_ ? list_problem(ListFilter::Step::unreadable) : *upstream_request.problem);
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
  std::unique_ptr<RequestContext> context_;
  const Upstream* upstream_;
  PathPolicy policy_;
  Inbox inbox_;
  std::optional<routing::Lease> lease_;
  std::optional<routing::PathHealth::Call> call_;
  std::optional<ListFilter> list_;
  std::optional<TranslatedCount> count_;
  std::string query_, tail_;
  std::unique_ptr<UpstreamRequest> upstream_request_;
  bool begun_ = false, asked_again_ = false, converts_list_ = false;
};

std::unique_ptr<net::Session> start_passthrough(Worker& worker,
                                                std::unique_ptr<RequestContext> context,
                                                net::Responder& responder) {
  return std::make_unique<PassthroughSession>(worker, std::move(context), responder);
}

}  // namespace

std::unique_ptr<net::Session> pass_through(Worker& worker, net::ReceivedRequest&& request,
                                           Api client, const Key* key, net::Responder& responder) {
  SharedState& shared_state = worker.shared_state();
  const auto lock = lock_if_large(request.body);
  auto context = std::make_unique<RequestContext>(worker.worker_config(), std::move(request), key,
                                                  Endpoint{.client = client});
  const auto is_healthy = [&](const Upstream& upstream) {
    const std::uint64_t tenant = context->route_request.tenant;
    const bool runs =
        runs_a_model(*context, policy_of(context->request.head.method, context->address.rest));
    bool healthy = false;
    shared_state.dispatcher.exclusively([&] {
      healthy =
          !upstream.state->health.seen_by(tenant, worker.now()).ejected &&
          (!runs ||
           path_health(*context, upstream).admits(tenant, hash_of(context->model), worker.now()));
    });
    return healthy;
  };
  std::optional<Problem> problem = read_passthrough(*context, shared_state.resources, is_healthy);
  if (!problem && !reserve_for_attempts(*context, 1)) problem = out_of_memory();
  if (problem) {
    ++shared_state.turned_away;
    send(responder, response_for(context->api, *problem));
    return nullptr;
  }
  return shared_state.in_cluster
             ? admit_in_cluster(worker, std::move(context), responder, start_passthrough)
             : start_passthrough(worker, std::move(context), responder);
}

}  // namespace tokenpace::gateway
