#include "gateway/telemetry/route_stats.h"

#include "base/hash.h"
#include "model/timeline.h"

namespace tokenpace::telemetry {
namespace {

std::uint64_t key_of(const RequestEvent& event, const Record& record) {
  const std::uint64_t kind = event.route_target->key + (event.stream ? 1 : 0) +
                             (event.budget ? 2 : 0) +
                             (4 * static_cast<std::uint64_t>(event.subrequest));
  const std::uint64_t key = hash_of(event.model, hash_of(record.api, kind));
  return event.budget ? hash_of(*event.budget, key) : key;
}

bool names_a_budget(const RequestEvent& event) {
  return event.budget && !event.budget->empty() &&
         event.budget != event.route_target->conditions.budget;
}

bool names_a_model(const RequestEvent& event) {
  const Conditions& configured = event.route_target->conditions;
  return !event.model.empty() && event.model != configured.model && event.model != configured.route;
}

}  // namespace

RouteStats::Counted RouteStats::open(Tenant& tenant, const RequestEvent& event,
                                     const Record& record) {
  const std::uint64_t key = key_of(event, record);
  Counted& counted = tenant.results[key];
  if (counted.all != nullptr) return counted;
  if (names_a_model(event)) {
    ++tenant.with_model;
  } else if (names_a_budget(event)) {
    ++tenant.with_budget;
  }
  Result*& shared = results_[key];
  if (shared == nullptr) shared = &all_.open(new_result(), event, record);
  counted.all = shared;
  if (event.tenant != everyone) counted.own = &tenant.stats.open(shared->info.index, event, record);
  return counted;
}

// A result counts against each tenant that uses it, whoever opened it, so that what a tenant gets
// depends on its own requests alone.
RouteStats::Counted RouteStats::result_for(const RequestEvent& event, const Record& record) {
  Tenant& tenant = tenants_[event.tenant];
  if (const auto found = tenant.results.find(key_of(event, record)); found != tenant.results.end())
    return found->second;
  RequestEvent kind{.route_target = event.route_target,
                    .tenant = event.tenant,
                    .model = event.model,
                    .budget = event.budget,
                    .stream = event.stream,
                    .subrequest = event.subrequest};
  if (names_a_model(kind) && tenant.with_model >= most_results) kind.model.clear();
  // The request gets no verdict, rather than one against a budget that was not its own.
  if (!names_a_model(kind) && names_a_budget(kind) && tenant.with_budget >= most_results &&
      !tenant.results.contains(key_of(kind, record)))
    kind.budget = "";
  return open(tenant, kind, record);
}

void RouteStats::enter(const RequestEvent& event, Record& record, Instant at) {
  const auto [all, own] = result_for(event, record);
  record.id = new_id();
  record.result = all->info.index;
  record.position = all->records;
  links_.link(event, record);
  all_.add(*all, event, record, at);
  if (own != nullptr) stats(event.tenant).add(*own, event, record, at);
  if (std::exchange(all->changed, false)) changed_.insert(all);

  const std::vector<TokenMark> marks = std::exchange(record.marks, {});
  // The slowest of all are among the slowest of some tenant.
  if (marks.size() > 1 && (own != nullptr ? own : all)->keep_if_slow(record))
    record.timeline = timeline_text(marks);
}

std::vector<ResultInfo> RouteStats::take_changed() {
  std::vector<ResultInfo> changed;
  for (const Result* result : std::exchange(changed_, {})) changed.push_back(result->info);
  return changed;
}

TrafficStats& RouteStats::stats(TenantId viewer) {
  return viewer == everyone ? all_ : tenants_[viewer].stats;
}

}  // namespace tokenpace::telemetry
