#include "gateway/receipt.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/hash.h"
#include "gateway/outcomes.h"

namespace tokenpace::gateway {
namespace {

void append_timing(std::string& lines, std::string_view name, Duration time) {
  const std::int64_t micros = std::max<std::int64_t>(time / 1us, 0);
  lines.append(name).append(";dur=").append(fmt::format_int(micros / 1'000).c_str());
  lines.append(".").append(fmt::format_int(1'000 + (micros % 1'000)).c_str() + 1);
}

bool was_hedged(const Handling& handling) {
  return std::ranges::any_of(handling.attempts, &Attempt::is_hedge);
}

void add_counts(Record& record, const Handling& handling) {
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

void add_attempts(Record& record, ledger::Entry& entry, const Handling& handling) {
  const Instant start = handling.order.request.at;
  const routing::Grant& first = handling.attempts.front().grant;
  const auto from_the_start = [&](std::optional<double> ms) {
    return ms ? std::optional(to_ms(first.at - start + from_ms(*ms))) : std::nullopt;
  };
  record.predicted_ms = from_the_start(first.predicted_ms);
  record.predicted_p95_ms = from_the_start(first.predicted_p95_ms);
  record.attempt_began_ms = to_ms(handling.answering->grant.at - start);
  record.in_flight = static_cast<std::int64_t>(handling.answering->grant.circumstances.in_flight);
  for (const Attempt& attempt : handling.attempts) {
    if (&attempt == handling.answering) continue;
    const ledger::Detour& detour = entry.detours.emplace_back(ledger::Detour{
        attempt.leg->upstream().target.name,
        attempt.outrun ? std::string(ledger::outrun) : outcome_of(*attempt.leg),
        to_ms(attempt.grant.at - start), to_ms(attempt.ended_at - attempt.grant.at)});
    record.tried = fmt::format("{}{}: {}", record.tried ? *record.tried + ", " : "", detour.target,
                               detour.outcome);
  }
}

}  // namespace

void append_receipt(std::string& lines, const Handling& handling, Instant at) {
  std::string applied;
  if (handling.answering != nullptr) {
    net::append_header(lines, "x-tokenpace-target", handling.answering->leg->upstream().label);
    applied = handling.answering->leg->outbound().applied;
  }
  if (was_hedged(handling)) append_to_list(applied, "hedge");
  if (std::ranges::count(handling.attempts, false, &Attempt::is_hedge) > 1)
    append_to_list(applied, "failover");
  lines += "x-tokenpace-cache: off\r\n";
  net::append_header(lines, "x-tokenpace-applied", applied);
  append_timing(lines, "Server-Timing: queue", handling.queued);
  if (handling.answering != nullptr) {
    append_timing(lines, ", upstream", at - handling.answering->grant.at);
    if (const auto ms = handling.answering->grant.predicted_ms)
      append_timing(lines, ", predicted", from_ms(*ms));
  }
  lines += "\r\n";
}

void enter_in_ledger(Commons& commons, const Plan& plan, const Handling& handling, Record&& record,
                     Instant at) {
  const Order& order = handling.order;
  ledger::Entry entry{.budget = order.budget,
                      .stream = order.stream,
                      .conversation = order.survey.conversation,
                      .continues = order.survey.continues,
                      .trace = order.trace};
  if (order.endpoint == Endpoint::embeddings) entry.conversation = 0;
  if (order.endpoint == Endpoint::responses && record.response_id)
    entry.stored_as = hash_of(*record.response_id, order.demand.tenant);
  if (handling.answering != nullptr) {
    entry.account = order.route->accounts[handling.answering->grant.index];
    entry.model = model_for(order, handling.answering->leg->upstream());
    add_attempts(record, entry, handling);
    add_counts(record, handling);
  } else {
    entry.account = order.route != nullptr ? order.route->refusals : plan.unrouted;
    record.target = no_target;
  }
  record.scheduled_at = record.started_at = commons.epoch.date(order.request.at);
  record.duration_ms = to_ms(at - order.request.at);
  record.api = order.endpoint == Endpoint::embeddings ? embeddings_api : name_of(order.api);
  if (!record.model && !order.model.empty())
    record.model = entry.model.empty() ? order.model : entry.model;
  record.gateway_queue_ms = to_ms(handling.queued);
  record.attempts = std::ssize(handling.attempts);
  record.hedged = was_hedged(handling);
  record.tenant = order.tenant;
  record.priority = name_of(order.demand.priority);
  if (order.trace) record.trace_id = order.trace->trace_id;
  record.spans = order.spans;
  record.request_tags = order.tags;
  if (order.survey.bytes > 0) record.request_bytes = order.survey.bytes;
  commons.ledger.add(std::move(entry), std::move(record));
}

}  // namespace tokenpace::gateway
