#include "gateway/proxy/outcomes.h"

#include <fmt/format.h>

#include "gateway/routing/eligibility.h"
#include "gateway/routing/hangs.h"

namespace tokenpace::gateway {
namespace {

constexpr const char* over_key_rate = "rate_limit_exceeded";
constexpr const char* over_key_concurrency = "concurrency_limit_exceeded";
constexpr const char* over_key_cost = "insufficient_quota";
constexpr const char* key_cost_reserved = "spend_reserved";

Problem too_dear(const RequestContext& context, SpendPeriod period) {
  const routing::CostEstimate& cost = context.route_request.cost;
  const double limit = cost.limits.of(period).value_or(0);
  return {429, over_key_cost,
          fmt::format(
              "Your key has too little left of its {} for this {} (UTC).{}", format_usd(limit),
              name_of(period),
              cost.least_usd > limit
                  ? " This request's input alone costs more than that, so waiting will not help."
                  : "")};
}

using Verdict = routing::Report::Verdict;

constexpr Duration longest_pause = 2min;

// A 404 for a request that names a stored resource is about that resource.
bool names_stored_state(const RequestContext& context) {
  return context.is_stateful() ||
         contains_any(context.body.text,
                      {"\"file_id\"", "\"item_reference\"", "\"vector_store_ids\""});
}

bool lacks_the_model(const UpstreamRequest& upstream_request, const RequestContext& context) {
  return upstream_request.error_cause == ErrorCause::model &&
         (upstream_request.status != 404 || !names_stored_state(context));
}

// Was it asked for a model that the client chose?
bool clients_model(const UpstreamRequest& upstream_request, const RequestContext& context) {
  return !asks_for_targets_model(context, upstream_request.upstream());
}

bool is_the_targets_fault(const UpstreamRequest& upstream_request, const RequestContext& context) {
  if (upstream_request.error_cause == ErrorCause::server) return true;
  // With the client's own credential, a refusal is about that client.
  if (upstream_request.error_cause == ErrorCause::account ||
      upstream_request.error_cause == ErrorCause::rate)
    return !upstream_request.outbound().client_credential;
  if (upstream_request.error_cause)
    return lacks_the_model(upstream_request, context) && !clients_model(upstream_request, context);
  const Record& record = upstream_request.record;
  // A model may have had nothing to say, or have spent its cap on hidden reasoning.
  if (record.status == Status::empty) return !record.finish_reason;
  return record.status != Status::ok && record.status != Status::cancelled;
}

}  // namespace

std::optional<double> tokens_used(const Record& record, const RequestContext& context) {
  if (!record.output_tokens || (!record.input_tokens && !context.generates())) return std::nullopt;
  return static_cast<double>(record.input_tokens.value_or(tokens_in(context.survey.bytes)) +
                             *record.output_tokens);
}

bool cost_nothing(const UpstreamRequest& upstream_request) {
  return upstream_request.error_cause == ErrorCause::model ||
         upstream_request.error_cause == ErrorCause::account ||
         upstream_request.error_cause == ErrorCause::declined ||
         upstream_request.record.status == Status::connect_error ||
         upstream_request.record.status == Status::truncated;
}

bool deserves_another_try(const UpstreamRequest& upstream_request, const RequestContext& context) {
  const Record& record = upstream_request.record;
  if (context.runs_once && upstream_request.status < 300 && record.connection) return false;
  return is_the_targets_fault(upstream_request, context) || upstream_request.status == 429 ||
         (context.route_request.path != 0 && upstream_request.lacks_path()) ||
         upstream_request.error_cause == ErrorCause::rate ||
         upstream_request.error_cause == ErrorCause::model ||
         upstream_request.error_cause == ErrorCause::declined ||
         (record.status == Status::empty &&
          (record.finish_reason == "stop" || record.finish_reason == "end_turn"));
}

routing::Report report_of(const UpstreamRequest& upstream_request, const RequestContext& context) {
  const Record& record = upstream_request.record;
  routing::Report report{.pace = routing::pace_of(record)};
  report.tokens = tokens_used(record, context);
  if (record.cached_tokens && record.input_tokens > 0 && !upstream_request.cached_at_side)
    report.cached_share =
        static_cast<double>(*record.cached_tokens) / static_cast<double>(*record.input_tokens);
  report.lacks_model =
      lacks_the_model(upstream_request, context) && clients_model(upstream_request, context) &&
      context.route->name != context.model && !context.dialect.client.stores_replies;
  report.lacks_path =
      upstream_request.lacks_path() || upstream_request.error_cause == ErrorCause::model;
  report.unreachable = record.status == Status::connect_error;
  if (record.status == Status::ok) report.verdict = Verdict::served;
  if (is_the_targets_fault(upstream_request, context))
    report.verdict = record.status == Status::timeout ? Verdict::timed_out : Verdict::failed;
  // A provider's limits are for each key and model, so one refusal does not speak for them all.
  const bool for_all_calls =
      !upstream_request.outbound().client_credential &&
      (upstream_request.upstream().target.model || context.route->upstreams.size() > 1);
  const bool is_busy = upstream_request.error_cause == ErrorCause::rate ||
                       upstream_request.error_cause == ErrorCause::server;
  if (upstream_request.retry_after && is_busy && for_all_calls) {
    report.retry_after = std::min(*upstream_request.retry_after, longest_pause);
    report.verdict = Verdict::blameless;
  }
  return report;
}

Verdict verdict_on_abandoned(const UpstreamRequest& upstream_request, const routing::Lease& lease,
                             Instant at) {
  if (upstream_request.record.status == Status::ok) return Verdict::served;
  // People often stop an answer between its tokens.
  constexpr Duration longest_ordinary_gap = 500ms;
  const Duration silence =
      at - (upstream_request.has_token() ? upstream_request.last_token_at() : lease.at);
  const bool hung = is_overdue(lease, silence) &&
                    (!upstream_request.has_token() || silence > longest_ordinary_gap);
  return hung ? Verdict::hung : Verdict::blameless;
}

std::string outcome_of(const UpstreamRequest& upstream_request) {
  return upstream_request.status >= 300 ? fmt::format("HTTP {}", upstream_request.status)
                                        : std::string(name_of(upstream_request.record.status));
}

Problem problem_of(const routing::Refusal& refusal, const RequestContext& context) {
  using Why = routing::Refusal::Why;
  const std::string& route = context.route->name;
  switch (refusal.why) {
    case Why::tenant_rate:
      return {429, over_key_rate, "Your key is over its limit of requests or tokens a minute."};
    case Why::tenant_concurrency:
      return {429, over_key_concurrency, "Your key has as many requests open as it may."};
    case Why::tenant_daily_cost:
      return too_dear(context, SpendPeriod::day);
    case Why::tenant_monthly_cost:
      return too_dear(context, SpendPeriod::month);
    case Why::tenant_reserved:
      return {429, key_cost_reserved,
              "Your key's open requests may cost all that is left of its dollar limit. Try again "
              "when one has ended. A lower cap on output tokens lets more run at once."};
    case Why::queue_full:
      return {503, "queue_full", fmt::format("The queue of the route {} is full.", route)};
    case Why::too_late:
      return {
          503, "budget_unreachable",
          fmt::format("The queue of the route {} is too long for this request's budget.", route)};
    case Why::cooling:
      return {429, "targets_rate_limited",
              fmt::format("Every target of the route {} has asked for a pause.", route)};
    default:
      return {503, "no_target", fmt::format("The route {} has no target left to try.", route)};
  }
}

bool is_a_keys_own_limit(const Problem& refusal) {
  return refusal.code == over_key_rate || refusal.code == over_key_concurrency ||
         refusal.code == over_key_cost || refusal.code == key_cost_reserved;
}

Problem shut_down() {
  return {503, "shutting_down", "The gateway was shut down before the reply ended."};
}

// A client that gave up on a reply that was already late is a miss, not an unknown.
llm::Cut cut_for(net::Session::Loss why, const RequestContext& context, bool answered, Instant at,
                 Duration silence) {
  const double waited_ms = to_ms(at - context.request.at);
  const auto is_broken = [&](const Clause& clause) {
    const Metric metric = clause.metric;
    if (metric == Metric::gap) return to_ms(silence) > clause.limit;
    const bool is_open = metric == Metric::total ||
                         (!answered && (metric == Metric::ttft || metric == Metric::ttfo));
    return is_open && waited_ms > clause.limit;
  };
  const bool stalled = silence > longest_bearable_silence;
  const bool late = why == net::Session::Loss::client_left &&
                    (stalled || std::ranges::any_of(context.route_request.clauses, is_broken));
  const char* const after =
      stalled ? ", after its reply had stalled" : ", having waited longer than the budget";
  constexpr std::array causes{"the client left", "the client stopped reading",
                              "the gateway was shut down"};
  return {late ? Status::timeout : Status::cancelled,
          std::string(causes.at(static_cast<std::size_t>(why))) + (late ? after : "")};
}

}  // namespace tokenpace::gateway
