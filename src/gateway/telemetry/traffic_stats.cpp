#include "gateway/telemetry/traffic_stats.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "llm/dialect/dialect.h"
#include "model/warning_code.h"
#include "results/summary/verdict.h"

namespace tokenpace::telemetry {
namespace {

// Old records are pruned, so the slowest are chosen again after this many, to keep their timelines.
constexpr std::int64_t records_in_a_stretch = 2'000;

void count(RouteCounts& counts, const Record& record, const Conditions& conditions,
           std::span<const Clause> clauses) {
  if (record.status == Status::cancelled) return;
  counts.hedged += record.hedged == true ? 1 : 0;
  counts.failed_over += has_failed_over(record) ? 1 : 0;
  if (const auto inside = results::is_inside_budget(record, conditions, clauses))
    ++(*inside ? counts.met : counts.missed);
}

void count_effects(RouteCounts& counts, const RequestEvent& event, const Record& record) {
  for (const Effect& effect : event.effects)
    counts.techniques[effect.technique].add(effect, record);
  if (!record.response_cache) return;
  counts.cache_hits += record.response_cache == "hit" ? 1 : 0;
  counts.cache_misses += record.response_cache == "miss" ? 1 : 0;
}

void count_break(TrafficStats::Result& result, const RequestEvent& event, const Record& record) {
  constexpr std::int64_t fewest = 3;
  ++result.counts->prefix_breaks;
  result.lost_prefix_tokens += event.lost_prefix_tokens;
  ++result.broken;
  if (result.broken < fewest || result.broken * 10 < result.records) return;
  remove_warnings(result.info.notes, WarningCode::prefix_broken);
  result.info.notes.push_back(
      {code_text(WarningCode::prefix_broken),
       fmt::format("{} at {} repeated about {} tokens of an earlier prompt, which no cache could "
                   "serve because "
                   "something before them had changed. The latest was in {}. Move what changes to "
                   "the end of the prompt.",
                   count_of(result.broken, "request"), record.target,
                   format_count(result.lost_prefix_tokens / result.broken), *record.prefix_break)});
  result.changed = true;
}

void publish(results::Metrics& metrics, const std::string& route, const RouteCounts& counts) {
  const auto count = [&](const char* name, const char* help, results::Metrics::Labels labels,
                         std::int64_t total) {
    labels["route"] = route;
    if (total > 0) metrics.raise_to(name, help, labels, static_cast<double>(total));
  };
  for (const auto& [outcome, total] : {std::pair{"met", counts.met}, {"missed", counts.missed}}) {
    count("tokenpace_budget_requests_total",
          "Requests that had a budget, by whether they met its every clause.",
          {{"outcome", outcome}}, total);
  }
  count("tokenpace_hedges_total", "Requests of which a copy went to a second target.", {},
        counts.hedged);
  count("tokenpace_failovers_total", "Requests that were tried again after a failure.", {},
        counts.failed_over);
  for (const auto& [technique, own] : counts.techniques) {
    const results::Metrics::Labels labels{{"route", route},
                                          {"technique", std::string(name_of(technique))}};
    count("tokenpace_applied_total", "Requests that a technique was applied to.", labels,
          own.requests);
    count("tokenpace_cut_short_total", "Answers that ended at the gateway's output limit.", {},
          own.cut_short);
    if (own.saved_ms)
      metrics.set("tokenpace_saved_seconds",
                  "The waiting that a technique has saved, less what it added: an estimate.",
                  labels, *own.saved_ms / 1e3);
    if (own.saved_usd)
      metrics.set("tokenpace_saved_usd",
                  "The money that a technique has saved, less what it spent: an estimate.", labels,
                  *own.saved_usd);
  }
  for (const auto& [outcome, total] :
       {std::pair{"hit", counts.cache_hits}, {"miss", counts.cache_misses}})
    count("tokenpace_cache_lookups_total", "In the response cache.", {{"outcome", outcome}}, total);
  count("tokenpace_prefix_breaks_total",
        "Prompts that repeated an earlier one, but only after a change.", {}, counts.prefix_breaks);
}

}  // namespace

bool TrafficStats::Result::keep_if_slow(const Record& record) {
  if (!slowest.would_take(record)) return false;
  slowest.add(record);
  return true;
}

TrafficStats::Result& TrafficStats::open(std::int64_t index, const RequestEvent& event,
                                         const Record& record) {
  const RouteTarget& route_target = *event.route_target;
  Result& result = results_.emplace_back();
  result.info = {.index = index, .conditions = route_target.conditions};
  Conditions& conditions = result.info.conditions;
  conditions.route = subrequests_route(*conditions.route, event.subrequest);
  conditions.api = record.api;
  conditions.stream = event.stream;
  if (!event.model.empty()) conditions.model = event.model;
  if (event.budget) conditions.budget = event.budget->empty() ? std::nullopt : event.budget;
  if (conditions.budget) result.clauses = parse_budget(*conditions.budget).clauses;
  if (route_target.one_of_several) {
    result.info.notes.push_back(
        {code_text(WarningCode::routed),
         "The gateway chose each request's target, and a request counts for the one that answered. "
         "So these figures hold for that share of the route's traffic, not for the target alone. "
         "For the "
         "whole route, use --by route."});
  }
  result.meter = metrics_.meter(route_target.target, conditions, result.clauses);
  result.counts = &route_counts_[*route_target.conditions.route];
  result.health = &health_.group_of(conditions);
  targets_.insert(route_target.target.name);
  return result;
}

// A request counts for the target that answered, which would hide the one that keeps failing.
void TrafficStats::count_other_attempts(Result& result, const RequestEvent& event,
                                        const Record& record) {
  bool any_failed = false;
  for (const OtherAttempt& other_attempt : event.other_attempts) {
    targets_.insert(other_attempt.target);
    metrics_.add("tokenpace_other_attempts_total",
                 "Attempts that did not answer, by how they ended.",
                 {{"route", *result.info.conditions.route},
                  {"target", other_attempt.target},
                  {"outcome", other_attempt.outcome}},
                 1);
    if (!other_attempt.failed()) continue;
    ++result.failed_attempts[other_attempt.target + ": " + other_attempt.outcome];
    any_failed = true;
  }
  if (!any_failed) return;
  result.lost_ms += record.attempt_began_ms.value_or(0) - record.gateway_queue_ms.value_or(0);
  ++result.delayed;
  const auto& [usual, times] = *std::ranges::max_element(
      result.failed_attempts, {}, [](const auto& each) { return each.second; });
  remove_warnings(result.info.notes, WarningCode::failed_over);
  result.info.notes.push_back(
      {code_text(WarningCode::failed_over),
       fmt::format("{} of {} had failed at another target first (most often {}), "
                   "and lost a mean of {} there, which is in "
                   "these times. Mend that target, or shorten first_token_timeout.",
                   count_of(result.delayed, "request"), record.target, usual,
                   format_ms(result.lost_ms / static_cast<double>(result.delayed)))});
  result.changed = true;
}

// Without keys, clients would choose the labels.
void TrafficStats::count_for_key(const RequestEvent& event, const Record& record) {
  if (event.tenant == everyone || !record.tenant) return;
  KeyCounts& counts = key_counts_[*record.tenant];
  counts.cost_usd += record.cost_usd.value_or(0);
  if (event.subrequest != SubrequestKind::none) return;
  if (record.status == Status::ok) {
    ++counts.succeeded;
    counts.unpriced += record.cost_usd ? 0 : 1;
  } else {
    ++(record.status == Status::cancelled ? counts.cancelled : counts.failed);
  }
}

void TrafficStats::add(Result& result, const RequestEvent& event, const Record& record,
                       Instant at) {
  if (++result.records % records_in_a_stretch == 0) result.slowest = {};
  if (!result.info.conditions.simulated && record.response_id &&
      record.response_id->starts_with(llm::simulators_ids))
    result.info.conditions.simulated = result.changed = true;
  result.meter->observe(record);
  if (event.subrequest == SubrequestKind::none) {
    count(*result.counts, record, result.info.conditions, result.clauses);
    result.health->add(record, result.info.conditions, at);
  }
  count_for_key(event, record);
  count_effects(*result.counts, event, record);
  if (record.prefix_break) count_break(result, event, record);
  count_other_attempts(result, event, record);
}

std::string TrafficStats::render_metrics() {
  for (const auto& [route, counts] : route_counts_) publish(metrics_, route, counts);
  for (const auto& [key, counts] : key_counts_) {
    for (const auto& [outcome, total] : {std::pair{"ok", counts.succeeded},
                                         {"failed", counts.failed},
                                         {"cancelled", counts.cancelled}})
      metrics_.raise_to("tokenpace_tenant_requests_total", "A key's requests, by how they ended.",
                        {{"tenant", key}, {"outcome", outcome}}, static_cast<double>(total));
    metrics_.raise_to("tokenpace_tenant_cost_usd_total",
                      "What a key's requests cost, where that is known.", {{"tenant", key}},
                      counts.cost_usd);
    metrics_.raise_to("tokenpace_tenant_unpriced_total", "A key's answers whose cost is unknown.",
                      {{"tenant", key}}, static_cast<double>(counts.unpriced));
  }
  return metrics_.render();
}

}  // namespace tokenpace::telemetry
