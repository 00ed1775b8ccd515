#include "gateway/proxy/request_outcome.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.h"
#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/savings.h"
#include "gateway/server/request_router.h"
#include "llm/client/redaction.h"

namespace tokenpace::gateway {
namespace {

void append_timing(std::string& lines, std::string_view name, Duration time) {
  const std::int64_t micros = std::max<std::int64_t>(time / 1us, 0);
  lines.append(name).append(";dur=").append(fmt::format_int(micros / 1'000).c_str());
  lines.append(".").append(fmt::format_int(1'000 + (micros % 1'000)).c_str() + 1);
}

bool was_hedged(const RequestOutcome& handling) {
  return std::ranges::any_of(handling.attempts, &Attempt::is_hedge);
}

void add_counts(Record& record, const RequestOutcome& handling) {
  const std::int64_t estimate = tokens_in(handling.order.survey.bytes);
  const auto& price = handling.answering->leg->upstream().target.price;
  if (price && !record.cost_usd) record.cost_usd = cost_of(*price, record);
  if (!record.input_tokens && record.tokens_estimated) record.input_tokens = estimate;
  // A copy that lost is charged for its prompt.
  for (const Attempt& attempt : handling.attempts) {
    const auto& its_price = attempt.leg->upstream().target.price;
    if (attempt.outrun && its_price && record.cost_usd)
      *record.cost_usd += plain_cost(*its_price, {.input = record.input_tokens.value_or(estimate)});
  }
}

void add_attempts(Record& record, telemetry::RequestEvent& entry, const RequestOutcome& handling) {
  const Instant start = handling.order.request.at;
  const routing::Lease& first = handling.attempts.front().grant;
  const auto from_the_start = [&](std::optional<double> ms) {
    return ms ? std::optional(to_ms(first.at - start + from_ms(*ms))) : std::nullopt;
  };
  record.predicted_ms = from_the_start(first.predicted_ms);
  record.predicted_p95_ms = from_the_start(first.predicted_p95_ms);
  record.attempt_began_ms = to_ms(handling.answering->grant.at - start);
  record.in_flight = static_cast<std::int64_t>(handling.answering->grant.circumstances.in_flight);
  for (const Attempt& attempt : handling.attempts) {
    if (&attempt == handling.answering) continue;
    const telemetry::OtherAttempt& detour = entry.detours.emplace_back(telemetry::OtherAttempt{
        attempt.leg->upstream().target.name,
        attempt.outrun ? std::string(telemetry::outrun) : outcome_of(*attempt.leg),
        to_ms(attempt.grant.at - start), to_ms(attempt.ended_at - attempt.grant.at)});
    record.tried = fmt::format("{}{}: {}", record.tried ? *record.tried + ", " : "", detour.target,
                               detour.outcome);
  }
}

std::string applied_in(const RequestOutcome& handling) {
  std::string applied;
  if (handling.answering != nullptr) applied = handling.answering->leg->outbound().applied;
  if (was_hedged(handling)) append_to_list(applied, "hedge");
  if (std::ranges::count(handling.attempts, false, &Attempt::is_hedge) > 1)
    append_to_list(applied, "failover");
  techniques_of(handling).for_each([&](Technique each) { append_to_list(applied, name_of(each)); });
  return applied;
}

void tell_owner(const RequestOutcome& handling, const Record& record) {
  RequestResult ending{record};
  if (const Attempt* attempt = handling.answering) {
    const UpstreamOptions& manner = attempt->manner;
    ending.upstream = &attempt->leg->upstream();
    ending.place = routing::bit(attempt->grant.index);
    ending.may_be_kept = record.status == Status::ok && !manner.lower_effort &&
                         !(manner.output_cap && hit_its_cap(record));
  }
  handling.order.on_end(handling.order, ending);
}

void add_techniques(Record& record, telemetry::RequestEvent& entry,
                    const RequestOutcome& handling) {
  const AppliedTechniques& treatment = handling.order.treatment;
  if (std::string applied = applied_in(handling); !applied.empty())
    record.applied = std::move(applied);
  if (treatment.cache != "off") record.response_cache = treatment.cache;
  record.complexity = treatment.complexity;
  if (treatment.prefix_break && handling.answering != nullptr) {
    record.prefix_break = treatment.prefix_break->text();
    entry.lost_prefix_tokens = treatment.prefix_break->lost_tokens;
  }
  if (handling.answering != nullptr && handling.answering->split)
    record.prefill_target = handling.answering->split->leg().upstream().target.name;
  entry.effects = effects_of(handling, record);
  for (const Effect& effect : entry.effects) {
    if (effect.saved_ms) record.saved_ms = record.saved_ms.value_or(0) + *effect.saved_ms;
    if (effect.saved_usd) record.saved_usd = record.saved_usd.value_or(0) + *effect.saved_usd;
  }
}

// A client may put anything in `model`. The hash keeps the figures of such models apart.
void hide_unless_a_name(std::string& model, const RequestContext& order) {
  if (llm::is_plain_name(model)) return;
  const auto is_its_model = [&](const Upstream* each) { return each->target.model == model; };
  if (order.route != nullptr &&
      (order.route->name == model || std::ranges::any_of(order.route->upstreams, is_its_model)))
    return;
  model = fmt::format("model-{:08x}", hash_of(model) >> 32U);
}

// All that is stored, logged, traced or shown of a request comes from these two.
void remove_content(Record& record, telemetry::RequestEvent& entry, const RequestContext& order) {
  llm::strip_content(record);
  hide_unless_a_name(entry.model, order);
  if (record.model || order.model.empty()) return;
  record.model = entry.model.empty() ? order.model : entry.model;
  if (entry.model.empty()) hide_unless_a_name(*record.model, order);
}

}  // namespace

void append_receipt(std::string& lines, const RequestOutcome& handling, Instant at) {
  const AppliedTechniques& treatment = handling.order.treatment;
  if (handling.answering != nullptr)
    net::append_header(lines, "x-tokenpace-target", handling.answering->leg->upstream().label);
  net::append_header(lines, "x-tokenpace-cache", treatment.cache);
  net::append_header(lines, "x-tokenpace-applied", applied_in(handling));
  if (treatment.prefix_break)
    net::append_header(lines, "x-tokenpace-prefix-break", treatment.prefix_break->text());
  lines += treatment.lines;
  append_timing(lines, "Server-Timing: queue", handling.queued);
  if (handling.answering != nullptr) {
    append_timing(lines, ", upstream", at - handling.answering->grant.at);
    if (const auto ms = handling.answering->grant.predicted_ms)
      append_timing(lines, ", predicted", from_ms(*ms));
  }
  lines += "\r\n";
}

void enter_in_ledger(SharedState& commons, const RequestOutcome& handling, Record&& record,
                     Instant at) {
  const RequestContext& order = handling.order;
  telemetry::RequestEvent entry{
      .tenant = order.plan().keys.empty() ? telemetry::everyone : order.demand.tenant,
      .budget = order.budget,
      .stream = order.stream,
      .conversation = order.survey.conversation,
      .continues = order.survey.continues,
      .trace = order.trace,
      .errand = order.errand};
  if (order.endpoint == Endpoint::embeddings || order.errand != SubrequestKind::none)
    entry.conversation = entry.continues = 0;
  if (order.endpoint == Endpoint::responses && record.response_id)
    entry.stored_as = hash_of(*record.response_id, order.demand.tenant);
  if (handling.answering != nullptr) {
    entry.account = order.route->accounts[handling.answering->grant.index];
    entry.model = model_for(order, handling.answering->leg->upstream());
    add_attempts(record, entry, handling);
    add_counts(record, handling);
  } else if (order.treatment.cache == "hit") {
    entry.account = order.route->hits;
    record.target = cache_target;
  } else {
    entry.account = order.route != nullptr ? order.route->refusals : order.plan().unrouted;
    record.target = no_target;
  }
  record.scheduled_at = record.started_at = commons.epoch.date(order.request.at);
  record.duration_ms = to_ms(at - order.request.at);
  record.api = order.endpoint == Endpoint::embeddings ? embeddings_api : name_of(order.api);
  record.gateway_queue_ms = to_ms(handling.queued);
  record.attempts = std::ssize(handling.attempts);
  record.hedged = was_hedged(handling);
  record.tenant = order.tenant;
  record.priority = name_of(order.demand.priority);
  if (order.trace) record.trace_id = order.trace->trace_id;
  record.spans = order.spans;
  record.request_tags = order.tags;
  if (order.survey.bytes > 0) record.request_bytes = order.survey.bytes;
  if (order.on_end) tell_owner(handling, record);
  add_techniques(record, entry, handling);
  remove_content(record, entry, order);
  commons.ledger.add(std::move(entry), std::move(record));
}

void respond_with(net::Responder& responder, const RequestOutcome& handling, const Problem& problem,
                  std::optional<Duration> retry_after) {
  const net::Response response = response_for(handling.order.api, problem, retry_after);
  std::string lines;
  for (const auto& [name, value] : response.headers) net::append_header(lines, name, value);
  append_receipt(lines, handling, now());
  responder.begin(response.status, lines, response.body.size());
  responder.chunk(response.body);
  responder.end(false);
}

Record record_of(const Problem& refusal) {
  // A refusal of the request itself may quote it. One for want of room has no reason to.
  const bool may_quote = refusal.status < 500 && refusal.status != 429;
  return {.status = refusal.status == 429 ? Status::rate_limited : Status::http_error,
          .http_status = refusal.status,
          .error = printable(fmt::format("HTTP {}: {}", refusal.status, refusal.message), 500),
          .quota = is_a_keys_own_limit(refusal) ? std::optional(QuotaHit::rate) : std::nullopt,
          .safe_error =
              may_quote ? std::optional(fmt::format("HTTP {} ({})", refusal.status, refusal.code))
                        : std::nullopt};
}

void refuse(Worker& worker, RequestContext& order, net::Responder& responder,
            const Problem& problem, std::optional<Duration> retry_after) {
  respond_with(responder, {order}, problem, retry_after);
  const Instant at = now();
  worker.commons().dispatcher.leave(order.ticket, 0, at);
  enter_in_ledger(worker.commons(), {order}, record_of(problem), at);
}

void give_up_unsent(Worker& worker, RequestContext& order, net::Responder& responder,
                    net::Session::Loss why) {
  if (why == net::Session::Loss::shutting_down) {
    refuse(worker, order, responder, shut_down());
    return;
  }
  const llm::Cut cut = cut_for(why, order, false);
  worker.commons().dispatcher.leave(order.ticket, 0, now());
  enter_in_ledger(worker.commons(), {order}, {.status = cut.status, .error = cut.message}, now());
}

}  // namespace tokenpace::gateway
