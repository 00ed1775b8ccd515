#include "gateway/proxy/proxy_session.h"

#include <fmt/format.h>

#include <algorithm>

#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/thinking.h"
#include "gateway/techniques/keep_warm/keep_warm.h"
#include "gateway/techniques/output_limit/output_limit.h"

namespace tokenpace::gateway {
namespace {

using Verdict = routing::Report::Verdict;

}  // namespace

ProxySession::ProxySession(Worker& worker, std::unique_ptr<RequestContext> order,
                           net::Responder& responder)
    : worker_(worker),
      dispatcher_(worker.commons().dispatcher),
      responder_(responder),
      owned_(std::move(order)),
      order_(*owned_),
      ticket_(order_.ticket),
      number_(worker.new_number()),
      heard_at_(order_.request.at) {
  ticket_.wake = [this] { worker_.answer(number_, {}); };
  if (order_.route->upstreams.size() > 1) watch_for_hangs();
  act(dispatcher_.admit(ticket_));
}

void ProxySession::watch_for_hangs() {
  order_.demand.thinking = thinking_time(order_.body);
  if (!order_.stream || order_.runs_once) return;
  ticket_.activity = &activity_;
  // Some servers hold a tool call back until all of it is written.
  if (order_.body["tools"]) tool_pause_ = 30s;
}

void ProxySession::note_activity(const UpstreamRequest& leg) {
  if (ticket_.activity == nullptr || !leg.has_token()) return;
  activity_.note(paused_ || leg.may_pause()
                     ? routing::StreamActivity::excused
                     : std::max(leg.last_token_at(), resumed_at_) + tool_pause_);
}

Attempt& ProxySession::attempt_of(const UpstreamRequest& leg) {
  return *std::ranges::find(attempts_, &leg,
                            [](const Attempt& attempt) { return attempt.leg.get(); });
}

bool ProxySession::any_running() const {
  return !std::ranges::all_of(attempts_, &Attempt::released);
}

RequestOutcome ProxySession::handling(const Attempt* answering) const {
  return {order_, attempts_, answering, queued_};
}

void ProxySession::stop_waiting(Instant at) {
  if (!waiting_since_) return;
  queued_ += at - *std::exchange(waiting_since_, std::nullopt);
  worker_.forget(number_);
}

void ProxySession::act(const routing::Decision& decision) {
  if (const auto* grant = std::get_if<routing::Lease>(&decision)) {
    stop_waiting(grant->at);
    if (!launch(*grant, false)) act(dispatcher_.retry(ticket_, true, now()));
  } else if (const auto* refusal = std::get_if<routing::Refusal>(&decision)) {
    stop_waiting(now());
    give_up(*refusal);
  } else {
    waiting_since_ = attempts_.empty() ? order_.request.at : now();
    worker_.expect(number_,
                   [this](const std::string& /*nothing*/) { act(*dispatcher_.collect(ticket_)); });
    worker_.keep_ticking();
  }
}

bool ProxySession::launch(const routing::Lease& grant, bool is_hedge) {
  const Upstream& upstream = *order_.route->upstreams[grant.index];
  UpstreamOptions manner = usual_manner(order_, upstream);
  const bool splits = order_.route->prefill && disaggregation::is_worth_splitting(order_, grant);
  if (splits && order_.endpoint == Endpoint::messages) manner.translated = true;
  if (grant.output_room && order_.generates())
    output_limit::limit_output(manner, order_, upstream, *grant.output_room);
  Outbound outbound = outbound_for(order_, upstream, manner);
  if (!outbound.refused.empty()) {
    untranslatable_ = fmt::format("The gateway cannot translate {} for {}, which speaks {}.",
                                  outbound.refused, upstream.target.name, name_of(outbound.api));
    dispatcher_.release(ticket_, grant, {.unsent = true, .tokens = 0}, now());
    return false;
  }
  Attempt& attempt = attempts_.emplace_back(
      Attempt{.grant = grant, .manner = std::move(manner), .is_hedge = is_hedge});
  attempt.began_translated = attempt.manner.translated;
  attempt.began_without_model = attempt.manner.without_model;
  if (splits) split(attempt);
  if (!attempt.split) send_leg(attempt, std::move(outbound));
  if (order_.treatment.opening) keep_warm::note_opening(order_, upstream);
  // One copy at most.
  const bool hedges = grant.hedge_after && std::ranges::none_of(attempts_, &Attempt::is_hedge);
  hedge_at_ = hedges ? std::optional(grant.at + *grant.hedge_after) : std::nullopt;
  plan_failover(grant);
  set_timer();
  return true;
}

void ProxySession::send_leg(Attempt& attempt, Outbound outbound) {
  const Upstream& upstream = *order_.route->upstreams[attempt.grant.index];
  if (attempt.leg) worker_.loop().dispose(std::move(attempt.leg));
  attempt.leg = std::make_unique<UpstreamRequest>(*order_.posting->pools[upstream.index],
                                                  static_cast<UpstreamRequest::Owner&>(*this),
                                                  order_, upstream, std::move(outbound));
}

bool ProxySession::try_another_manner(Attempt& attempt) {
  const Upstream& upstream = attempt.leg->upstream();
  const int status = attempt.leg->status;
  if (status / 100 == 2) {
    if (attempt.manner.translated && !attempt.began_translated)
      upstream.lacks_messages.learn(order_.demand.tenant, now());
    if (attempt.manner.without_model && !attempt.began_without_model)
      upstream.wants_no_model.learn(order_.demand.tenant, now());
  }
  const auto manner = status == 404 || status == 405 || status == 501
                          ? next_manner(order_, upstream, attempt.manner)
                          : std::nullopt;
  if (!manner) return false;
  Outbound outbound = outbound_for(order_, upstream, *manner);
  if (!outbound.refused.empty()) {
    attempt.leg->problem = {
        400, "untranslatable",
        fmt::format("{} has no {}, and the gateway cannot translate {}.", upstream.target.name,
                    order_.address.path, outbound.refused)};
    return false;
  }
  attempt.manner = *manner;
  if (attempt.split) split(attempt);
  if (!attempt.split) send_leg(attempt, std::move(outbound));
  return true;
}

void ProxySession::release(Attempt& attempt, routing::Report report) {
  if (attempt.split)
    attempt.split->cancel(attempt.split->holds_decode()
                              ? std::exchange(report.verdict, Verdict::blameless)
                              : Verdict::blameless);
  attempt.released = true;
  attempt.ended_at = now();
  dispatcher_.release(ticket_, attempt.grant, report, attempt.ended_at);
}

// The client learns more from a target's own failure than from our having no other to try.
void ProxySession::give_up(const routing::Refusal& refusal) {
  if (!attempts_.empty()) {
    deliver(*std::ranges::max_element(attempts_, {}, &Attempt::ended_at));
  } else if (!untranslatable_.empty() && refusal.why == routing::Refusal::Why::exhausted) {
    refuse({400, "untranslatable", untranslatable_});
  } else {
    refuse(problem_of(refusal, order_), refusal.retry_after);
  }
}

// Is there anything to gain by keeping its headers and preamble from the client?
bool ProxySession::holds(const Attempt& attempt) const {
  const config::RouteSettings& settings = order_.route->settings;
  if (order_.runs_once) return false;
  return attempt.grant.has_backup || attempts_.size() > 1 || settings.first_token_timeout ||
         settings.timeout || attempt.split;
}

void ProxySession::on_progress(UpstreamRequest& leg) {
  Attempt& attempt = attempt_of(leg);
  if (committed_ == nullptr) {
    if (holds(attempt) && !leg.has_token() && leg.reports_error()) {
      leg.cut({Status::stream_error, ""});
      on_done(leg);
      return;
    }
    if (holds(attempt) && !leg.has_token() && leg.output.size() < most_preamble_bytes) {
      plan_beat();
      return;
    }
    commit(attempt);
  }
  worker_.commons().note_created(order_, leg.status, leg.output, leg.upstream());
  responder_.chunk(leg.output);
  responder_.flush(false);
  leg.output.clear();
  if (leg.output.capacity() > 4'096) std::string().swap(leg.output);
  if (!attempt.grant.answered && leg.has_token()) note_answer(attempt);
  if (responder_.unsent_bytes() > 0) {
    paused_ = was_paused_ = true;
    leg.pause(true);
  }
  note_activity(leg);
}

void ProxySession::on_keepalive(UpstreamRequest& /*leg*/) {
  if (!order_.stream) plan_beat();
}

void ProxySession::on_drained() {
  if (!std::exchange(paused_, false)) return;
  resumed_at_ = now();
  note_activity(*committed_);
  attempt_of(*committed_).leg->pause(false);
  set_timer();
}

void ProxySession::note_answer(Attempt& attempt) {
  if (order_.stream) dispatcher_.answered(ticket_, attempt.grant, attempt.leg->last_token_at());
  set_timer();
}

void ProxySession::cancel_all_but(const Attempt& winner) {
  for (Attempt& other : attempts_) {
    if (other.released || &other == &winner) continue;
    other.leg->cut({Status::cancelled, ""});
    other.outrun = true;
    // That a later copy lost says nothing about its target.
    Verdict verdict = other.seems_hung ? Verdict::hung : Verdict::outrun;
    if (&other > &winner) verdict = Verdict::blameless;
    release(other, {.verdict = verdict});
  }
}

void ProxySession::commit(Attempt& attempt) {
  UpstreamRequest& leg = *attempt.leg;
  committed_ = &leg;
  hedge_at_ = failover_at_ = beat_at_ = std::nullopt;
  cancel_all_but(attempt);
  if (!std::exchange(head_sent_, true)) {
    append_receipt(leg.lines, handling(&attempt), now());
    const bool sized = leg.done() && !leg.in_events();
    responder_.begin(leg.status, leg.lines, sized ? leg.output.size() : leg.length);
  }
  std::string().swap(leg.lines);
  // No other attempt will need it, and a stream may stay open for minutes.
  order_.drop_body();
}

// A refusal that would have been final is not kept waiting for a backup.
bool ProxySession::waits_for_others(const Attempt& failed) const {
  return any_running() &&
         (!failed.seems_hung || failed.is_backup || deserves_another_try(*failed.leg, order_));
}

void ProxySession::on_done(UpstreamRequest& leg) {
  Attempt& attempt = attempt_of(leg);
  if (try_another_manner(attempt)) return;
  const bool served = leg.record.status == Status::ok;
  if (!attempt.grant.answered && (served || (order_.stream && leg.has_token())))
    dispatcher_.answered(
        ticket_, attempt.grant,
        served ? order_.request.at + from_ms(leg.record.ttft_ms.value_or(*leg.record.total_ms))
               : leg.last_token_at());
  routing::Report report = report_of(leg, order_);
  if (was_paused_) report.pace = {};
  if (served && leg.outbound().techniques.has(Technique::cache_markers) &&
      leg.outbound().api == Api::anthropic)
    leg.upstream().markers->settle(order_.prompt_seed(), leg.record.cached_tokens.value_or(0),
                                   leg.record.cache_write_tokens.value_or(0), now());
  release(attempt, report);

  const bool settled = committed_ != nullptr || served;
  if (!settled && waits_for_others(attempt)) {
    if (attempt.is_backup) failover_at_ = now();
    set_timer();
  } else if (!settled && deserves_another_try(leg, order_)) {
    hedge_at_ = failover_at_ = std::nullopt;
    act(dispatcher_.retry(ticket_, cost_nothing(leg), now()));
  } else {
    deliver(attempt);
  }
}

// Of an attempt that is done.
void ProxySession::deliver(Attempt& attempt) {
  UpstreamRequest& leg = *attempt.leg;
  if (committed_ == nullptr) {
    // While the status is still ours to give, a stream that failed before its first token gets one
    // that SDKs retry on.
    const bool stillborn =
        leg.in_events() && !leg.has_token() && leg.reports_error() && holds(attempt);
    const bool has_a_reply = leg.in_events() && leg.has_token();
    const bool fits_head = order_.stream ? leg.in_events() : leg.status / 100 == 2;
    if ((leg.problem && !has_a_reply) || stillborn || (head_sent_ && !fits_head)) {
      cancel_all_but(attempt);
      answer_with(leg.problem.value_or(problem_of(leg.record)), &attempt);
      close(&attempt, std::move(leg.record));
      return;
    }
    commit(attempt);
  }
  worker_.commons().note_created(order_, leg.status, leg.output, leg.upstream());
  responder_.chunk(leg.output);
  if (leg.problem && !leg.in_events()) {
    responder_.hang_up();
  } else {
    if (leg.problem) responder_.chunk(translate::error_event(order_.api, *leg.problem));
    responder_.end(false);
  }
  close(&attempt, std::move(leg.record));
}

void ProxySession::answer_with(const Problem& problem, const Attempt* attempt,
                               std::optional<Duration> retry_after) {
  if (!std::exchange(head_sent_, true)) {
    respond_with(responder_, handling(attempt), problem, retry_after);
    return;
  }
  // An error in a 200 would pass for a whole reply.
  if (!order_.stream) {
    responder_.hang_up();
    return;
  }
  responder_.chunk(translate::error_event(order_.api, problem));
  responder_.end(false);
}

void ProxySession::refuse(const Problem& problem, std::optional<Duration> retry_after) {
  answer_with(problem, nullptr, retry_after);
  close(nullptr, record_of(problem));
}

void ProxySession::on_lost(Loss why) {
  if (closed_) return;
  const Instant at = now();
  stop_waiting(at);
  const llm::Cut cut =
      cut_for(why, order_, std::ranges::any_of(attempts_, [](const Attempt& attempt) {
                return attempt.grant.answered;
              }));
  Attempt* last = nullptr;
  for (Attempt& attempt : attempts_) {
    if (attempt.released) continue;
    attempt.leg->cut(cut);
    routing::Report report = report_of(*attempt.leg, order_);
    report.verdict = verdict_on_abandoned(*attempt.leg, attempt.grant, at);
    // A client that held the stream back made the silence itself.
    if (report.verdict == Verdict::hung && was_paused_) report.verdict = Verdict::blameless;
    release(attempt, report);
    if (last == nullptr) last = &attempt;
  }
  if (why == Loss::shutting_down && (committed_ == nullptr || committed_->in_events()) &&
      (last == nullptr || last->leg->record.status != Status::ok))
    answer_with(shut_down(), last);
  if (last != nullptr) {
    close(last, std::move(last->leg->record));
  } else {
    Attempt* failed = attempts_.empty() ? nullptr : &attempts_.back();
    close(failed, {.target = failed != nullptr ? failed->leg->record.target : "",
                   .status = cut.status,
                   .error = cut.message});
  }
}

void ProxySession::close(Attempt* answering, Record&& record) {
  closed_ = true;
  timer_.reset();
  const Instant at = now();
  order_.drop_body();
  dispatcher_.leave(ticket_, tokens_used(record, order_), at);
  // A client that reads slowly holds the target back, so the pace is not the target's own.
  if (was_paused_) record.tpot_ms = record.tps = record.max_gap_ms = std::nullopt;
  enter_in_ledger(worker_.commons(), handling(answering), std::move(record), at);
}

}  // namespace tokenpace::gateway
