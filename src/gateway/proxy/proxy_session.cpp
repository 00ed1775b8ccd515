#include "gateway/proxy/proxy_session.h"

#include <fmt/format.h>

#include <algorithm>

#include "gateway/proxy/client_stream.h"
#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/route_technique.h"
#include "gateway/proxy/thinking.h"
#include "gateway/routing/hangs.h"

namespace tokenpace::gateway {
namespace {

using Verdict = routing::Report::Verdict;

}  // namespace

ProxySession::ProxySession(Worker& worker, std::unique_ptr<RequestContext> context,
                           net::Responder& responder)
    : worker_(worker),
      dispatcher_(worker.shared_state().dispatcher),
      responder_(responder),
      owned_(std::move(context)),
      context_(*owned_),
      ticket_(context_.ticket),
      inbox_(worker),
      heard_at_(context_.request.at) {
  ticket_.wake = inbox_.sender();
  ticket_.listed = context_.is_live() && context_.route_request.priority != Priority::batch;
  if (context_.generates()) watch_for_hangs();
  act(dispatcher_.admit(ticket_));
}

void ProxySession::watch_for_hangs() {
  const bool has_a_choice = context_.route->upstreams.size() > 1;
  if (has_a_choice) context_.route_request.thinking = thinking_time(context_);
  if (!context_.stream || context_.runs_once) return;
  ticket_.activity = &activity_;
  ticket_.avoids_stalls = has_a_choice;
  // Some servers hold a tool call back until all of it is written.
  if (context_.body["tools"]) tool_pause_ = 30s;
}

void ProxySession::note_activity(const UpstreamRequest& upstream_request) {
  if (ticket_.activity == nullptr || !upstream_request.has_token()) return;
  activity_.note(paused_ || upstream_request.may_pause()
                     ? routing::StreamActivity::excused
                     : std::max(upstream_request.last_token_at(), resumed_at_) + tool_pause_);
}

Attempt& ProxySession::attempt_of(const UpstreamRequest& upstream_request) {
  return *std::ranges::find(attempts_, &upstream_request,
                            [](const Attempt& attempt) { return attempt.upstream_request.get(); });
}

bool ProxySession::any_running() const {
  return !std::ranges::all_of(attempts_, &Attempt::released);
}

RequestOutcome ProxySession::outcome(const Attempt* answering) const {
  return {context_, attempts_, answering, queued_};
}

void ProxySession::stop_waiting(Instant at) {
  if (!waiting_since_) return;
  queued_ += at - *std::exchange(waiting_since_, std::nullopt);
  inbox_.cancel();
}

void ProxySession::act(const routing::Decision& decision) {
  if (const auto* lease = std::get_if<routing::Lease>(&decision)) {
    stop_waiting(lease->at);
    if (!launch(*lease, false)) act(dispatcher_.retry(ticket_, true, worker_.now()));
  } else if (const auto* refusal = std::get_if<routing::Refusal>(&decision)) {
    stop_waiting(worker_.now());
    give_up(*refusal);
  } else {
    waiting_since_ = attempts_.empty() ? context_.request.at : worker_.now();
    inbox_.await([this] { act(*dispatcher_.collect(ticket_)); });
    worker_.keep_ticking();
  }
}

bool ProxySession::launch(const routing::Lease& lease, bool is_hedge) {
  const Upstream& upstream = *context_.route->upstreams[lease.index];
  Attempt attempt{
      .lease = lease, .options = usual_options(context_, upstream), .is_hedge = is_hedge};
  for (const auto& technique : context_.route->settings.techniques) {
    if (context_.generates()) technique->on_attempt(worker_, context_, upstream, attempt);
  }
  Outbound outbound = outbound_for(context_, upstream, attempt.options);
  if (!outbound.refused.empty()) {
    untranslatable_ = untranslatable(outbound, upstream);
    dispatcher_.release(ticket_, lease, {.unsent = true, .tokens = 0}, worker_.now());
    return false;
  }
  attempt.began_translated = attempt.options.translated;
  attempt.began_without_model = attempt.options.without_model;
  begin(attempts_.emplace_back(std::move(attempt)), std::move(outbound));
  // One hedge at most.
  const bool hedges = lease.hedge_after && std::ranges::none_of(attempts_, &Attempt::is_hedge);
  hedge_at_ = hedges ? std::optional(lease.at + *lease.hedge_after) : std::nullopt;
  schedule_failover(lease);
  set_timer();
  return true;
}

void ProxySession::send_upstream(Attempt& attempt, Outbound&& outbound) {
  const Upstream& upstream = *context_.route->upstreams[attempt.lease.index];
  if (attempt.upstream_request) worker_.loop().dispose(std::move(attempt.upstream_request));
  attempt.upstream_request = std::make_unique<UpstreamRequest>(
      static_cast<UpstreamRequest::Owner&>(*this), context_, upstream, std::move(outbound));
}

bool ProxySession::try_other_options(Attempt& attempt) {
  const Upstream& upstream = attempt.upstream_request->upstream();
  const int status = attempt.upstream_request->status;
  if (status / 100 == 2) {
    if (attempt.options.translated && !attempt.began_translated)
      upstream.lacks_api.at(static_cast<std::size_t>(context_.api))
          .learn(context_.route_request.tenant, worker_.now());
    if (attempt.options.without_model && !attempt.began_without_model)
      upstream.wants_no_model.learn(context_.route_request.tenant, worker_.now());
  }
  const auto options =
      attempt.upstream_request->lacks_path()
          ? next_options(context_, upstream, attempt.options, attempt.upstream_request->output)
          : std::nullopt;
  if (!options) return false;
  Outbound outbound = outbound_for(context_, upstream, *options);
  if (!outbound.refused.empty()) {
    attempt.upstream_request->problem = untranslatable(outbound, upstream);
    return false;
  }
  attempt.options = *options;
  begin(attempt, std::move(outbound));
  return true;
}

void ProxySession::release(Attempt& attempt, routing::Report report) {
  assert(!attempt.released);
  if (attempt.side)
    attempt.side->cancel(attempt.side->delays_attempt()
                             ? std::exchange(report.verdict, Verdict::blameless)
                             : Verdict::blameless);
  attempt.released = true;
  attempt.ended_at = worker_.now();
  dispatcher_.release(ticket_, attempt.lease, report, attempt.ended_at);
}

// A target's own error tells the client more than "no target left to try".
void ProxySession::give_up(const routing::Refusal& refusal) {
  if (!attempts_.empty()) {
    // That another target lacks an extra path says less than why the one that has it failed.
    deliver(*std::ranges::max_element(attempts_, {}, [&](const Attempt& attempt) {
      return std::pair(context_.route_request.path == 0 || !attempt.upstream_request->lacks_path(),
                       attempt.ended_at);
    }));
  } else if (untranslatable_ && refusal.why == routing::Refusal::Why::exhausted) {
    refuse(*untranslatable_);
  } else {
    refuse(problem_of(refusal, context_), refusal.retry_after);
  }
}

// Is there anything to gain by keeping its headers and preamble from the client?
bool ProxySession::holds(const Attempt& attempt) const {
  const config::RouteSettings& settings = context_.route->settings;
  if (context_.runs_once) return false;
  return attempt.lease.has_backup || attempts_.size() > 1 || settings.first_token_timeout ||
         settings.timeout || attempt.side;
}

void ProxySession::list_hot_memory(PrefetchList& list) const {
  list.add(*this);
  list.add(attempts_.back());
  list.add(ticket_.avoids_stalls);
  responder_.list_output_memory(list);
}

void ProxySession::on_progress(UpstreamRequest& upstream_request) {
  Attempt& attempt = attempt_of(upstream_request);
  if (committed_ == nullptr) {
    if (holds(attempt) && !upstream_request.has_token() && upstream_request.reports_error()) {
      upstream_request.cut({Status::stream_error, ""});
      on_done(upstream_request);
      return;
    }
    // Only text has a preamble. A player may need the very first bytes of anything else.
    if (holds(attempt) && !upstream_request.has_token() &&
        upstream_request.output.size() < (context_.generates() ? most_preamble_bytes : 1)) {
      schedule_heartbeat();
      return;
    }
    commit(attempt);
  }
  worker_.shared_state().note_created(context_, upstream_request.status, upstream_request.output,
                                      upstream_request.upstream());
  responder_.chunk(upstream_request.output);
  responder_.flush(false);
  upstream_request.output.clear();
  if (upstream_request.output.capacity() > 4'096) std::string().swap(upstream_request.output);
  if (!attempt.lease.answered && upstream_request.has_token()) note_answer(attempt);
  if (responder_.unsent_bytes() > 0) {
    paused_ = was_paused_ = true;
    upstream_request.pause(true);
  }
  note_activity(upstream_request);
}

void ProxySession::on_keepalive(UpstreamRequest& /*upstream_request*/) {
  if (!context_.stream) schedule_heartbeat();
}

void ProxySession::on_drained() {
  if (!std::exchange(paused_, false)) return;
  resumed_at_ = worker_.now();
  note_activity(*committed_);
  attempt_of(*committed_).upstream_request->pause(false);
  set_timer();
}

void ProxySession::note_answer(Attempt& attempt) {
  if (routing::has_pace(context_.route_request.kind))
    dispatcher_.answered(ticket_, attempt.lease, attempt.upstream_request->last_token_at());
  set_timer();
}

void ProxySession::cancel_all_but(const Attempt& winner) {
  for (Attempt& other : attempts_) {
    if (other.released || &other == &winner) continue;
    other.upstream_request->cut({Status::cancelled, ""});
    other.outrun = true;
    if (winner.is_hedge && &other < &winner)
      other.wait_left_ms = dispatcher_.wait_left_ms(ticket_, other.lease, worker_.now());
    // That a later hedge lost says nothing about its target.
    Verdict verdict = other.seems_hung ? Verdict::hung : Verdict::outrun;
    if (&other > &winner) verdict = Verdict::blameless;
    release(other, {.verdict = verdict});
  }
}

void ProxySession::commit(Attempt& attempt) {
  UpstreamRequest& upstream_request = *attempt.upstream_request;
  assert(committed_ == nullptr);
  committed_ = &upstream_request;
  hedge_at_ = failover_at_ = heartbeat_at_ = std::nullopt;
  cancel_all_but(attempt);
  if (!std::exchange(head_sent_, true)) {
    append_gateway_headers(upstream_request.lines, outcome(&attempt), worker_.now());
    if (upstream_request.request_id && context_.subrequest == SubrequestKind::none)
      context_.request.head.request_id = *upstream_request.request_id;
    const bool sized = upstream_request.done() && !upstream_request.in_events();
    responder_.begin(upstream_request.status, upstream_request.lines,
                     sized ? upstream_request.output.size() : upstream_request.length);
  }
  std::string().swap(upstream_request.lines);
  // No other attempt will need it, and a stream may stay open for minutes.
  context_.drop_body();
}

// A refusal that would have been final is not kept waiting for a backup.
bool ProxySession::waits_for_others(const Attempt& failed) const {
  return any_running() && (!failed.seems_hung || failed.is_backup ||
                           deserves_another_try(*failed.upstream_request, context_));
}

void ProxySession::on_done(UpstreamRequest& upstream_request) {
  Attempt& attempt = attempt_of(upstream_request);
  if (try_other_options(attempt) || try_other_parameters(attempt) || try_fresh_key(attempt)) return;
  const bool served = upstream_request.record.status == Status::ok;
  const bool has_pace = routing::has_pace(context_.route_request.kind);
  if (!attempt.lease.answered && served) {
    const Record& record = upstream_request.record;
    const double ms = has_pace && record.ttft_ms ? *record.ttft_ms : record.total_ms.value_or(0);
    dispatcher_.answered(ticket_, attempt.lease, context_.request.at + from_ms(ms));
  } else if (!attempt.lease.answered && has_pace && upstream_request.has_token()) {
    dispatcher_.answered(ticket_, attempt.lease, upstream_request.last_token_at());
  }
  routing::Report report = report_of(upstream_request, context_);
  if (was_paused_) report.pace = {};
  release(attempt, report);

  const bool settled = committed_ != nullptr || served;
  if (!settled && waits_for_others(attempt)) {
    if (attempt.is_backup) failover_at_ = worker_.now();
    set_timer();
  } else if (!settled && deserves_another_try(upstream_request, context_)) {
    hedge_at_ = failover_at_ = std::nullopt;
    act(dispatcher_.retry(ticket_, cost_nothing(upstream_request), worker_.now()));
  } else {
    deliver(attempt);
  }
}

// The attempt must be done.
void ProxySession::deliver(Attempt& attempt) {
  UpstreamRequest& upstream_request = *attempt.upstream_request;
  if (committed_ == nullptr) {
    // While the status is still ours to give, a stream that failed before its first token gets one
    // that SDKs retry on.
    const bool failed_before_token = upstream_request.in_events() &&
                                     !upstream_request.has_token() &&
                                     upstream_request.reports_error() && holds(attempt);
    const bool has_a_reply = upstream_request.in_events() && upstream_request.has_token();
    const bool fits_head =
        context_.stream ? upstream_request.in_events() : upstream_request.status / 100 == 2;
    if ((upstream_request.problem && !has_a_reply) || failed_before_token ||
        (head_sent_ && !fits_head)) {
      cancel_all_but(attempt);
      answer_with(upstream_request.problem.value_or(problem_of(upstream_request.record)), &attempt);
      close(&attempt, std::move(upstream_request.record));
      return;
    }
    commit(attempt);
  }
  worker_.shared_state().note_created(context_, upstream_request.status, upstream_request.output,
                                      upstream_request.upstream());
  responder_.chunk(upstream_request.output);
  if (!upstream_request.problem) {
    responder_.end(false);
  } else if (upstream_request.in_events()) {
    break_off(responder_, context_, *upstream_request.problem);
  } else {
    responder_.hang_up();
  }
  close(&attempt, std::move(upstream_request.record));
}

void ProxySession::answer_with(const Problem& problem, const Attempt* attempt,
                               std::optional<Duration> retry_after) {
  if (!std::exchange(head_sent_, true)) {
    respond_with(responder_, outcome(attempt), problem, retry_after, worker_.now());
    return;
  }
  break_off(responder_, context_, problem);
}

void ProxySession::refuse(const Problem& problem, std::optional<Duration> retry_after) {
  answer_with(problem, nullptr, retry_after);
  close(nullptr, record_of(problem));
}

// For how long its attempts have had no answer, where that is far longer than their targets take.
Duration ProxySession::overdue_silence(Instant at) const {
  Duration shortest = Duration::max();
  for (const Attempt& attempt : attempts_) {
    if (attempt.released) continue;
    const UpstreamRequest& sent = *attempt.upstream_request;
    const Duration silence = at - attempt.lease.at;
    if (sent.has_token() || sent.may_pause() || !attempt.lease.predicted_ms ||
        silence <= longest_bearable_silence || !routing::is_overdue(attempt.lease, silence))
      return {};
    shortest = std::min(shortest, silence);
  }
  return any_running() ? shortest : Duration{};
}

void ProxySession::on_lost(Loss why) {
  if (closed_) return;
  const Instant at = worker_.now();
  stop_waiting(at);
  const llm::Cut cut = cut_for(
      why, context_,
      std::ranges::any_of(attempts_, [](const Attempt& attempt) { return attempt.lease.answered; }),
      at, std::max(at - std::min(activity_.last_at.load(), at), overdue_silence(at)));
  Attempt* last = nullptr;
  for (Attempt& attempt : attempts_) {
    if (attempt.released) continue;
    attempt.upstream_request->cut(cut);
    routing::Report report = report_of(*attempt.upstream_request, context_);
    report.verdict = verdict_on_abandoned(*attempt.upstream_request, attempt.lease, at);
    // If the client's backpressure paused the stream, the silence is not the target's fault.
    if (report.verdict == Verdict::hung && was_paused_) report.verdict = Verdict::blameless;
    release(attempt, report);
    if (last == nullptr) last = &attempt;
  }
  if (why == Loss::shutting_down && (committed_ == nullptr || committed_->in_events()) &&
      (last == nullptr || last->upstream_request->record.status != Status::ok))
    answer_with(shut_down(), last);
  if (last != nullptr) {
    close(last, std::move(last->upstream_request->record));
  } else {
    Attempt* failed = attempts_.empty() ? nullptr : &attempts_.back();
    close(failed, {.target = failed != nullptr ? failed->upstream_request->record.target : "",
                   .status = cut.status,
                   .error = cut.message});
  }
}

void ProxySession::close(Attempt* answering, Record&& record) {
  assert(!closed_ && !any_running());
  closed_ = true;
  timer_.reset();
  const Instant at = worker_.now();
  context_.drop_body();
  dispatcher_.leave(ticket_, tokens_used(record, context_), at);
  // A client that reads slowly holds the target back, so the pace is not the target's own.
  if (was_paused_) record.tpot_ms = record.tps = record.max_gap_ms = std::nullopt;
  if (was_paused_ && record.stall_ms > 0) record.stall_ms.reset();
  record_request(worker_.shared_state(), outcome(answering), std::move(record), at);
}

}  // namespace tokenpace::gateway
