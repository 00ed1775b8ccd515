#include "gateway/server/gauges.h"

#include "gateway/techniques/cache/cache.h"

namespace tokenpace::gateway {
namespace {

void set_cache_metrics(results::Metrics& metrics, const Route& route, cache::RouteCache& cache,
                       bool used) {
  const auto size = cache.answers.size();
  if (!used && size.answers == 0) return;  // another replica may have filled it
  metrics.set("tokenpace_cache_answers", "Answers in a route's cache.", {{"route", route.name}},
              static_cast<double>(size.answers));
  metrics.set("tokenpace_cache_bytes", "Their size.", {{"route", route.name}},
              static_cast<double>(size.bytes));
  if (!cache.settings.embedder) return;
  const cache::Audit::Summary audit = cache.audit.summary();
  metrics.set("tokenpace_semantic_paused", "1 while too many checks of semantic hits fail.",
              {{"route", route.name}}, audit.serving ? 0 : 1);
  for (const auto& [outcome, total] : {std::pair{"right", audit.right}, {"wrong", audit.wrong}}) {
    if (total > 0)
      metrics.raise_to("tokenpace_semantic_checks_total", "Semantic hits that were asked again.",
                       {{"route", route.name}, {"outcome", outcome}}, static_cast<double>(total));
  }
}

void set_agreement_metrics(results::Metrics& metrics, const results::Agreement& each) {
  const auto labels = [&](results::Metrics::Labels more) {
    more.insert({{"route", each.route}, {"of", each.of}});
    return more;
  };
  for (const auto& [outcome, total] :
       {std::pair{"agreed", each.agreed}, {"disagreed", each.checks - each.agreed}})
    metrics.raise_to("tokenpace_answer_checks_total",
                     "Answers that were compared with a reference.", labels({{"outcome", outcome}}),
                     static_cast<double>(total));
  const auto [low, high] = each.interval();
  for (const auto& [bound, share] :
       {std::pair{"low", low.value_or(0)}, {"estimate", each.share()}, {"high", high.value_or(1)}})
    metrics.set("tokenpace_agreement_ratio",
                "The share of them that agreed, with its 95% interval.", labels({{"bound", bound}}),
                share);
  metrics.set("tokenpace_answers_paused",
              "1 while a target or technique is paused for its answers.", labels({}),
              each.paused ? 1 : 0);
}

}  // namespace

void add_cluster_gauges(results::Metrics& metrics,
                        const telemetry::GatewayStatus::Cluster& cluster) {
  metrics.set("tokenpace_cluster_up", "1 while state is shared through Redis.", {},
              cluster.up ? 1 : 0);
  metrics.set("tokenpace_cluster_replicas", "Replicas that this one hears, itself included.", {},
              static_cast<double>(cluster.replicas));
}

void add_spend_gauges(results::Metrics& metrics, std::span<const telemetry::KeySpend> spend,
                      telemetry::TenantId viewer) {
  for (const telemetry::KeySpend& each : spend) {
    if (viewer != telemetry::everyone && viewer != each.tenant) continue;
    const results::Metrics::Labels labels{{"tenant", each.key},
                                          {"period", std::string(name_of(each.period))}};
    metrics.set("tokenpace_tenant_spent_usd",
                "What a key has spent this day or month, through all replicas.", labels,
                each.spent_usd);
    metrics.set("tokenpace_tenant_limit_usd", "What it may spend.", labels, each.limit_usd);
  }
}

void add_shared_gauges(results::Metrics& metrics, const telemetry::TrafficStats& traffic,
                       const telemetry::GatewayStatus& gateway_status,
                       const ConfigSnapshot& snapshot, const SharedState& shared_state) {
  for (const auto& route : gateway_status.routes) {
    if (route.queued == 0 && !traffic.used_route(route.name)) continue;
    metrics.set("tokenpace_queued", "Requests that wait for a slot.", {{"route", route.name}},
                static_cast<double>(route.queued));
  }
  for (const auto& target : gateway_status.targets) {
    if (target.in_flight == 0 && !target.ejected && !traffic.used_target(target.name)) continue;
    const results::Metrics::Labels labels{{"target", target.name}};
    metrics.set("tokenpace_in_flight", "Requests that are open at a target.", labels,
                static_cast<double>(target.in_flight));
    metrics.set("tokenpace_target_ejected", "1 while a target is left out for failing.", labels,
                target.ejected ? 1 : 0);
  }
  for (const auto& [name, route] : snapshot.routes) {
    if (const auto cache = cache::cache_of(route))
      set_cache_metrics(metrics, route, *cache, traffic.used_route(name));
  }
  for (const results::Agreement& each : gateway_status.agreement)
    set_agreement_metrics(metrics, each);
  for (const results::TrialFinding& trial : gateway_status.trials) {
    metrics.set("tokenpace_trial_stopped", "1 once a trial has been shown worse.",
                {{"route", trial.routes[0]}, {"candidate", trial.routes[1]}},
                trial.stopped ? 1 : 0);
  }
  metrics.raise_to("tokenpace_passed_through_total",
                   "Requests that call no model, which leave no record.", {},
                   static_cast<double>(shared_state.passed_through));
  metrics.raise_to(
      "tokenpace_turned_away_total",
      "Requests refused for their key, origin, size or framing, which leave no record.", {},
      static_cast<double>(shared_state.turned_away));
}

}  // namespace tokenpace::gateway
