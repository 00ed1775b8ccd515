#include "commands/collect/activity.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/hash.h"
#include "commands/watch/gauges.h"
#include "results/alerts/alert.h"
#include "results/summary/budget_split.h"

namespace tokenpace::collect {

TenantId id_of(const std::optional<std::string>& tenant) {
  return tenant ? hash_of(*tenant) : everyone;
}

// A result's tenant is known only from its records.
Activity::Followed& Activity::follow(const Record& record) {
  Followed& followed = followed_.at(record.result);
  if (!followed.meters.empty()) return followed;
  followed.tenant = record.tenant;
  Conditions conditions = followed.info.conditions;
  const bool beside_turns = std::ranges::any_of(followed_, [&](const auto& each) {
    return each.second.tenant == record.tenant && results::holds_turns(each.second.info.conditions);
  });
  const std::optional<std::string> text = results::own_budget(conditions, beside_turns);
  const auto budget = text ? std::optional(parse_budget(*text)) : std::nullopt;
  conditions.route.reset();
  Target target;
  target.name = conditions.target;
  target.provider = "unknown";
  for (const TenantId viewer : std::set{everyone, id_of(record.tenant)})
    followed.meters.push_back(
        metrics_[viewer].meter(target, conditions, budget.value_or(Budget{}).clauses));
  // With no budget a task must still succeed, but a call that failed may have been tried again.
  if (budget || results::holds_tasks(followed.info.conditions)) followed.alarm.emplace(budget);
  return followed;
}

void Activity::add(const traces::TraceTable::Changes& changes, Instant at) {
  const std::scoped_lock lock(mutex_);
  for (const ResultInfo& info : changes.results) followed_[info.index].info = info;
  for (const Record& record : changes.records) {
    if (!record.withdrawn) follow(record);
  }
  for (const Record& record : changes.settled) {
    Followed& followed = follow(record);
    for (const auto& meter : followed.meters) meter->observe(record);
    // A sampler that keeps the slow traces would break any budget.
    if (followed.alarm && !followed.info.conditions.sampled)
      announce(followed, followed.alarm->add(record, at));
  }
  for (auto& [index, followed] : followed_) {
    if (followed.alarm) announce(followed, followed.alarm->wait_until(at));
  }
}

void Activity::close() {
  const std::scoped_lock lock(mutex_);
  for (auto& [index, followed] : followed_) {
    if (followed.alarm) announce(followed, followed.alarm->close(wall_now()));
  }
}

void Activity::announce(Followed& followed, const std::optional<results::Alert>& alert) {
  constexpr std::size_t alerts_shown = 50;
  if (!alert) return;
  const Conditions& conditions = followed.info.conditions;
  const auto made = [&](const Run& run, const std::string& id) {
    return Alert{alert->firing(), id, results::alert_message(*alert, conditions, followed.tenant),
                 results::alert_json(*alert, id, run, conditions, followed.tenant)};
  };
  const Alert whole =
      new_alerts_.emplace_back(made(run_, fmt::format("{}-{}", run_.id, alerts_++)));
  followed.trouble = whole.firing ? whole.message : "";
  for (const TenantId viewer : std::set{everyone, id_of(followed.tenant)}) {
    std::deque<Alert>& latest = latest_[viewer];
    // The tags are the operator's, and the id counts every tenant's alerts.
    latest.push_back(viewer == everyone ? whole : made({.id = run_.id}, ""));
    if (latest.size() > alerts_shown) latest.pop_front();
  }
}

std::vector<Activity::Alert> Activity::take_new_alerts() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(new_alerts_, {});
}

std::vector<Activity::Alert> Activity::latest_alerts(TenantId viewer) const {
  const std::scoped_lock lock(mutex_);
  const auto found = latest_.find(viewer);
  if (found == latest_.end()) return {};
  return {found->second.begin(), found->second.end()};
}

std::vector<Activity::Subject> Activity::subjects(TenantId viewer) const {
  const std::scoped_lock lock(mutex_);
  std::vector<Subject> subjects;
  for (const auto& [index, followed] : followed_) {
    if (!followed.meters.empty() && sees(viewer, id_of(followed.tenant)))
      subjects.push_back(static_cast<const Subject&>(followed));
  }
  return subjects;
}

std::string Activity::render_metrics(TenantId viewer) {
  std::unique_lock lock(mutex_);
  results::Metrics& metrics = metrics_[viewer];
  std::map<std::string, bool> broken;  // for any tenant that has a target of that name
  for (const auto& [index, followed] : followed_) {
    if (followed.alarm && sees(viewer, id_of(followed.tenant)))
      broken[followed.info.conditions.target] |= followed.alarm->broken();
  }
  for (const auto& [target, is_broken] : broken) watch::set_broken(metrics, target, is_broken);
  lock.unlock();
  return metrics.render();
}

}  // namespace tokenpace::collect
