#include "gateway/telemetry/route_stats.h"

#include "base/hash.h"
#include "model/timeline.h"

namespace tokenpace::telemetry {
namespace {

std::uint64_t key_of(const RequestEvent& entry, const Record& record) {
  const std::uint64_t kind = entry.route_target->key + (entry.stream ? 1 : 0) +
                             (entry.budget ? 2 : 0) +
                             (4 * static_cast<std::uint64_t>(entry.subrequest));
  const std::uint64_t key = hash_of(entry.model, hash_of(record.api, kind));
  return entry.budget ? hash_of(*entry.budget, key) : key;
}

bool names_a_budget(const RequestEvent& entry) {
  return entry.budget && !entry.budget->empty() &&
         entry.budget != entry.route_target->conditions.budget;
}

bool names_a_model(const RequestEvent& entry) {
  const Conditions& configured = entry.route_target->conditions;
  return !entry.model.empty() && entry.model != configured.model && entry.model != configured.route;
}

}  // namespace

RouteStats::Counted RouteStats::open(Tenant& tenant, const RequestEvent& entry,
                                     const Record& record) {
  const std::uint64_t key = key_of(entry, record);
  Counted& counted = tenant.results[key];
  if (counted.all != nullptr) return counted;
  if (names_a_model(entry)) {
    ++tenant.with_model;
  } else if (names_a_budget(entry)) {
    ++tenant.with_budget;
  }
  const std::size_t rank = names_a_budget(entry) ? tenant.with_model + tenant.with_budget : 0;
  Result*& shared = results_[key];
  if (shared == nullptr) shared = &all_.open(std::ssize(results_) - 1, entry, record, rank);
  counted.all = shared;
  if (entry.tenant != everyone)
    counted.own = &tenant.stats.open(shared->info.index, entry, record, rank);
  return counted;
}

// A result counts against each tenant that uses it, whoever opened it, so that what a tenant gets
// depends on its own requests alone.
RouteStats::Counted RouteStats::result_for(const RequestEvent& entry, const Record& record) {
  Tenant& tenant = tenants_[entry.tenant];
  if (const auto found = tenant.results.find(key_of(entry, record)); found != tenant.results.end())
    return found->second;
  RequestEvent kind{.route_target = entry.route_target,
                    .tenant = entry.tenant,
                    .model = entry.model,
                    .budget = entry.budget,
                    .stream = entry.stream,
                    .subrequest = entry.subrequest};
  if (names_a_model(kind) && tenant.with_model >= most_results) kind.model.clear();
  // The request gets no verdict, rather than one against a budget that was not its own.
  if (!names_a_model(kind) && names_a_budget(kind) && tenant.with_budget >= most_results &&
      !tenant.results.contains(key_of(kind, record)))
    kind.budget = "";
  return open(tenant, kind, record);
}

void RouteStats::enter(const RequestEvent& entry, Record& record) {
  const auto [all, own] = result_for(entry, record);
  record.id = next_id_++;
  record.result = all->info.index;
  record.position = all->records;
  links_.link(entry, record);
  all_.add(*all, entry, record);
  if (own != nullptr) stats(entry.tenant).add(*own, entry, record);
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

TrafficStats::Snapshot RouteStats::snapshot(TenantId viewer) {
  TrafficStats::Snapshot found = stats(viewer).snapshot();
  if (viewer != everyone || found.recent.missing == 0) return found;
  for (const auto& [id, tenant] : tenants_) {
    if (id != everyone)
      found.by_key.push_back(
          tenant.stats.latest(RecentRequests::default_capacity / tenants_.size()));
  }
  return found;
}

}  // namespace tokenpace::telemetry
