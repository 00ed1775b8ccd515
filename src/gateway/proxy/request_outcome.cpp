#include "gateway/proxy/request_outcome.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.h"
#include "gateway/proxy/answer_check.h"
#include "gateway/proxy/call_cost.h"
#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/request_id.h"
#include "gateway/proxy/responses.h"
#include "gateway/proxy/route_technique.h"
#include "gateway/proxy/savings.h"
#include "llm/client/redaction.h"

namespace tokenpace::gateway {
namespace {

void append_timing(std::string& lines, std::string_view name, Duration time) {
  const std::int64_t micros = std::max<std::int64_t>(time / 1us, 0);
  lines.append(name).append(";dur=").append(fmt::format_int(micros / 1'000).c_str());
  lines.append(".").append(fmt::format_int(1'000 + (micros % 1'000)).c_str() + 1);
}

bool was_hedged(const RequestOutcome& outcome) {
  return std::ranges::any_of(outcome.attempts, &Attempt::is_hedge);
}

void add_counts(Record& record, const RequestOutcome& outcome, const Upstream& upstream) {
  const auto estimate = static_cast<std::int64_t>(outcome.context.route_request.tokens);
  const Price* price = price_of(upstream, outcome.context);
  if (price != nullptr && !record.cost_usd) record.cost_usd = cost_of(*price, record);
  if (!record.input_tokens && record.tokens_estimated && outcome.context.generates())
    record.input_tokens = estimate;
  if (record.cost_usd) *record.cost_usd += cost_of_outrun(outcome, record).value_or(0);
}

void add_other_attempt(Record& record, telemetry::RequestEvent& event, OtherAttempt attempt) {
  add_tried(record, attempt);
  event.other_attempts.push_back(std::move(attempt));
}

void add_attempts(Record& record, telemetry::RequestEvent& event, const RequestOutcome& outcome) {
  const Instant start = outcome.context.request.at;
  const routing::Lease& first = outcome.attempts.front().lease;
  const auto from_the_start = [&](std::optional<double> ms) {
    return ms ? std::optional(to_ms(first.at - start + from_ms(*ms))) : std::nullopt;
  };
  record.predicted_ms = from_the_start(first.predicted_ms);
  record.predicted_p95_ms = from_the_start(first.predicted_p95_ms);
  record.attempt_began_ms = to_ms(outcome.answering->lease.at - start);
  record.in_flight = static_cast<std::int64_t>(outcome.answering->lease.features.in_flight);
  for (const Attempt& attempt : outcome.attempts) {
    if (&attempt == outcome.answering) continue;
    add_other_attempt(
        record, event,
        {attempt.upstream_request->upstream().target.name,
         attempt.outrun ? std::string(outrun) : outcome_of(*attempt.upstream_request),
         to_ms(attempt.lease.at - start), to_ms(attempt.ended_at - attempt.lease.at)});
  }
}

std::string applied_in(const RequestOutcome& outcome) {
  std::string applied;
  if (outcome.answering != nullptr)
    applied = outcome.answering->upstream_request->outbound().applied;
  if (was_hedged(outcome)) append_to_list(applied, "hedge");
  if (std::ranges::count(outcome.attempts, false, &Attempt::is_hedge) > 1 ||
      (outcome.relayed != nullptr && !outcome.relayed->failed.empty()))
    append_to_list(applied, "failover");
  techniques_of(outcome).for_each([&](Technique each) { append_to_list(applied, name_of(each)); });
  return applied;
}

void charge_key(SharedState& shared_state, const RequestOutcome& outcome, Record& record) {
  RequestContext& context = outcome.context;
  if (context.key == nullptr) return;
  double usd = 0;
  if (outcome.answering != nullptr) {
    usd = charge_for(context, outcome.answering->upstream_request->upstream(), record);
  } else if (outcome.relayed != nullptr) {
    usd = charge_for(context, *context.route->upstreams[outcome.relayed->target], record);
  }
  if (!record.cost_usd && usd > 0) record.charged_usd = usd;
  shared_state.dispatcher.settle(context.ticket.reservation, context.route_request.tenant, usd,
                                 wall_now());
}

void tell_owner(const RequestOutcome& outcome, const Record& record) {
  RequestResult result{record};
  if (const Attempt* attempt = outcome.answering) {
    const UpstreamOptions& options = attempt->options;
    result.upstream = &attempt->upstream_request->upstream();
    result.place = routing::bit(attempt->lease.index);
    result.passed_on = attempt->upstream_request->output.empty();
    result.may_be_kept = record.status == Status::ok && !options.lower_effort &&
                         !(options.output_cap && hit_its_cap(record));
  }
  outcome.context.on_end(outcome.context, result);
}

void add_techniques(Record& record, telemetry::RequestEvent& event, const RequestOutcome& outcome) {
  if (const Route* route = outcome.context.route) {
    for (const auto& technique : route->settings.techniques) technique->on_end(outcome, record);
  }
  const AppliedTechniques& techniques = outcome.context.techniques;
  if (std::string applied = applied_in(outcome); !applied.empty())
    record.applied = std::move(applied);
  if (techniques.cache != "off") record.response_cache = techniques.cache;
  event.lost_prefix_tokens = techniques.lost_prefix_tokens;
  event.effects = effects_of(outcome, record);
  add_effects(record, event.effects);
}

// A client may put anything in `model`. The hash keeps the figures of such models apart.
void hide_unless_a_name(std::string& model, const RequestContext& context) {
  if (llm::is_plain_name(model)) return;
  const auto is_its_model = [&](const Upstream* each) { return each->target.model == model; };
  if (context.route != nullptr &&
      (context.route->name == model || std::ranges::any_of(context.route->upstreams, is_its_model)))
    return;
  model = fmt::format("model-{:08x}", hash_of(model) >> 32U);
}

// All that is stored, logged, traced or shown of a request comes from these two.
void remove_content(Record& record, telemetry::RequestEvent& event, const RequestContext& context) {
  llm::strip_content(record);
  hide_unless_a_name(event.model, context);
  if (record.model || context.model.empty()) return;
  record.model = event.model.empty() ? context.model : event.model;
  if (event.model.empty()) hide_unless_a_name(*record.model, context);
}

}  // namespace

void append_gateway_headers(std::string& lines, const RequestOutcome& outcome, Instant at) {
  const AppliedTechniques& techniques = outcome.context.techniques;
  if (outcome.answering != nullptr)
    net::append_header(lines, "x-tokenpace-target",
                       outcome.answering->upstream_request->upstream().label);
  net::append_header(lines, "x-tokenpace-cache", techniques.cache);
  net::append_header(lines, "x-tokenpace-applied", applied_in(outcome));
  lines += techniques.lines;
  if (outcome.context.api == Api::anthropic && !contains("\n" + lower(lines), "\nrequest-id:")) {
    const std::string& own = outcome.context.request.head.request_id;
    net::append_header(lines, anthropic_id_header,
                       outcome.answering != nullptr
                           ? outcome.answering->upstream_request->request_id.value_or(own)
                           : own);
  }
  append_timing(lines, "Server-Timing: queue", outcome.queued);
  if (outcome.answering != nullptr) {
    append_timing(lines, ", upstream", at - outcome.answering->lease.at);
    if (const auto ms = outcome.answering->lease.predicted_ms)
      append_timing(lines, ", predicted", from_ms(*ms));
  }
  lines += "\r\n";
}

void record_request(SharedState& shared_state, const RequestOutcome& outcome, Record&& record,
                    Instant at) {
  const RequestContext& context = outcome.context;
  telemetry::RequestEvent event{.tenant = context.snapshot().keys.empty()
                                              ? telemetry::everyone
                                              : context.route_request.tenant,
                                .budget = context.budget,
                                .stream = context.stream,
                                .conversation = context.survey.conversation,
                                .continues = context.survey.continues,
                                .trace = context.trace,
                                .subrequest = context.subrequest};
  if (context.subrequest != SubrequestKind::none) event.conversation = event.continues = 0;
  add_input(record, context.input);
  if (context.untimed) record.untimed = true;
  if (context.dialect.client.stores_replies && record.response_id)
    event.stored_as = hash_of(*record.response_id, context.route_request.tenant);
  if (outcome.answering != nullptr) {
    event.route_target = context.route->route_targets[outcome.answering->lease.index];
    event.model = model_for(context, outcome.answering->upstream_request->upstream());
    add_attempts(record, event, outcome);
    add_counts(record, outcome, outcome.answering->upstream_request->upstream());
  } else if (const RelayedTurn* turn = outcome.relayed) {
    const Upstream& upstream = *context.route->upstreams[turn->target];
    event.route_target = context.route->route_targets[turn->target];
    event.model = model_for(context, upstream);
    record.target = upstream.target.name;
    record.region = upstream.target.region;
    for (const auto& attempt : turn->failed) add_other_attempt(record, event, attempt);
    add_counts(record, outcome, upstream);
  } else if (context.techniques.cache == "hit") {
    event.route_target = context.route->hits;
    record.target = cache_target;
  } else {
    event.route_target =
        context.route != nullptr ? context.route->refusals : context.snapshot().unrouted;
    record.target = no_target;
  }
  record.scheduled_at = record.started_at = shared_state.epoch.date(context.request.at);
  record.duration_ms = to_ms(at - context.request.at);
  record.api = name_of(context.endpoint.call.value_or(Api::http));
  record.gateway_queue_ms = to_ms(outcome.queued);
  record.attempts = outcome.relayed != nullptr ? std::ssize(outcome.relayed->failed) + 1
                                               : std::ssize(outcome.attempts);
  record.hedged = was_hedged(outcome);
  record.tenant = context.tenant;
  record.priority = name_of(context.route_request.priority);
  if (context.trace) record.trace_id = context.trace->trace_id;
  if (const std::string& id = context.request.head.request_id; !id.empty()) record.request_id = id;
  record.request_hash = std::move(outcome.context.request_hash);
  record.prefix_hashes = std::move(outcome.context.prefix_hashes);
  record.spans = context.spans;
  record.request_tags = context.tags;
  if (context.survey.bytes > 0) record.request_bytes = context.survey.bytes;
  charge_key(shared_state, outcome, record);
  if (context.on_end) tell_owner(outcome, record);
  add_techniques(record, event, outcome);
  remove_content(record, event, context);
  if (context.on_record) context.on_record(outcome, record);
  if (const auto check = std::move(outcome.context.check)) {
    check->hold(std::move(event), std::move(record));
  } else {
    shared_state.record(std::move(event), std::move(record));
  }
}

void respond_with(net::Responder& responder, const RequestOutcome& outcome, const Problem& problem,
                  std::optional<Duration> retry_after, Instant at) {
  const net::Response response = response_for(outcome.context.api, problem, retry_after);
  std::string lines;
  for (const auto& [name, value] : response.headers) net::append_header(lines, name, value);
  append_gateway_headers(lines, outcome, at);
  responder.begin(response.status, lines, response.body.size());
  responder.chunk(response.body);
  responder.end(false);
}

Record record_of(const Problem& refusal) {
  // An error about the request itself may quote it. One about capacity has no reason to.
  const bool may_quote = refusal.status < 500 && refusal.status != 429;
  return {.status = refusal.status == 429 ? Status::rate_limited : Status::http_error,
          .http_status = refusal.status,
          .error = printable(fmt::format("HTTP {}: {}", refusal.status, refusal.message), 500),
          .quota = is_a_keys_own_limit(refusal) ? std::optional(QuotaHit::rate) : std::nullopt,
          .safe_error =
              may_quote ? std::optional(fmt::format("HTTP {} ({})", refusal.status, refusal.code))
                        : std::nullopt};
}

void refuse(Worker& worker, RequestContext& context, net::Responder& responder,
            const Problem& problem, std::optional<Duration> retry_after) {
  const Instant at = worker.now();
  respond_with(responder, {context}, problem, retry_after, at);
  worker.shared_state().dispatcher.leave(context.ticket, 0, at);
  // It is no part of the traffic of a route that its key cannot use.
  if (is_one_of(problem.code, {"route_not_allowed", "price_required"})) context.route = nullptr;
  record_request(worker.shared_state(), {context}, record_of(problem), at);
}

void give_up_unsent(Worker& worker, RequestContext& context, net::Responder& responder,
                    net::Session::Loss why) {
  if (why == net::Session::Loss::shutting_down) {
    refuse(worker, context, responder, shut_down());
    return;
  }
  const Instant at = worker.now();
  const llm::Cut cut = cut_for(why, context, false, at);
  worker.shared_state().dispatcher.leave(context.ticket, 0, at);
  record_request(worker.shared_state(), {context}, {.status = cut.status, .error = cut.message},
                 at);
}

}  // namespace tokenpace::gateway
