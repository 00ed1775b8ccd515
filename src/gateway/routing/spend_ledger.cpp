#include "gateway/routing/spend_ledger.h"

#include <algorithm>
#include <utility>

namespace tokenpace::routing {
namespace {

constexpr double rounding_usd = 1e-12;

double sum_over(const auto& days, SpendPeriod period, WallTime at, const auto& amount_of) {
  double usd = 0;
  const auto [first, end] = days_of(period, at);
  for (auto day = days.lower_bound(first); day != days.end() && day->first < end; ++day)
    usd += amount_of(day->second);
  return usd;
}

}  // namespace

const SpendLedger::Account& SpendLedger::account_of(std::uint64_t tenant) const {
  static const Account unused;
  const auto found = accounts_.find(tenant);
  return found != accounts_.end() ? found->second : unused;
}

double SpendLedger::spent(std::uint64_t tenant, SpendPeriod period, WallTime at) const {
  return sum_over(account_of(tenant).days, period, at, [](const Daily& day) { return day.usd; });
}

double SpendLedger::unspent(const Account& account, SpendPeriod period, const CostEstimate& cost) {
  return cost.limits.of(period).value_or(0) -
         sum_over(account.days, period, cost.at,
                  [](const Daily& day) { return day.usd + day.assumed_usd; });
}

double SpendLedger::reserved(const Account& account) const {
  double usd = account.own.usd * (1 + absent_);
  for (const auto& [writer, theirs] : account.others_usd) usd += theirs;
  return usd;
}

double SpendLedger::to_reserve(const Account& account, const CostEstimate& cost) {
  const auto today = account.days.find(day_of(cost.at));
  const bool guesses = !cost.bounded && cost.most_usd > 0 && today != account.days.end();
  return std::max(cost.most_usd, guesses ? today->second.dearest_usd : 0);
}

std::optional<SpendLedger::Shortfall> SpendLedger::shortfall(std::uint64_t tenant,
                                                             const CostEstimate& cost) const {
  if (cost.most_usd == 0) return std::nullopt;
  const Account& account = account_of(tenant);
  const double needed = std::max(cost.least_usd - rounding_usd, rounding_usd);
  for (const bool with_reserved : {false, true}) {
    for (const SpendPeriod period : {SpendPeriod::month, SpendPeriod::day}) {
      if (cost.limits.of(period) &&
          unspent(account, period, cost) - (with_reserved ? reserved(account) : 0) < needed)
        return Shortfall{period, with_reserved};
    }
  }
  return std::nullopt;
}

bool SpendLedger::is_in_doubt(std::uint64_t tenant, const CostEstimate& cost) const {
  const Account& account = account_of(tenant);
  if (others_ == 0 || account.unheard.count < 1 || cost.most_usd == 0) return false;
  const double own = to_reserve(account, cost);
  const double needed = reserved(account) + own + ((account.unheard.usd + own) * others_);
  return std::ranges::any_of(spend_periods, [&](SpendPeriod period) {
    return cost.limits.of(period) && unspent(account, period, cost) < needed;
  });
}

double SpendLedger::reserve(std::uint64_t tenant, const CostEstimate& cost) {
  Account& account = accounts_[tenant];
  const double usd = to_reserve(account, cost);
  for (Reservations* each : {&account.own, &account.unpublished, &account.unheard})
    each->add({1, usd});
  changed_.try_emplace(tenant);
  return usd;
}

void SpendLedger::release(std::uint64_t tenant, double usd) {
  accounts_[tenant].own.add({-1, -usd});
  changed_.try_emplace(tenant);
}

void SpendLedger::charge(std::uint64_t tenant, double usd, WallTime at) {
  const Day day = day_of(at);
  std::map<Day, Daily>& days = accounts_[tenant].days;
  Daily& daily = days[day];
  daily.dearest_usd = std::max(daily.dearest_usd, usd);
  daily.assumed_usd += usd * absent_;
  raise({tenant, writer_, day, daily.by_writer[writer_] + usd});
  std::optional<Day>& first = changed_[tenant];
  first = std::min(first.value_or(day), day);
  days.erase(days.begin(), days.lower_bound(day - spend_is_kept));
}

void SpendLedger::raise(const SpendCount& count) {
  Daily& daily = accounts_[count.tenant].days[count.day];
  double& known = daily.by_writer[count.writer];
  if (count.usd <= known) return;
  daily.usd += count.usd - std::exchange(known, count.usd);
  unsaved_[{count.tenant, count.writer, count.day}] = count;
}

void SpendLedger::merge(std::span<const SpendCount> counts) {
  for (const SpendCount& count : counts) raise(count);
}

std::vector<SpendCount> SpendLedger::counts() const {
  std::vector<SpendCount> all;
  for (const auto& [tenant, account] : accounts_) {
    for (const auto& [day, daily] : account.days) {
      for (const auto& [writer, usd] : daily.by_writer) all.push_back({tenant, writer, day, usd});
    }
  }
  return all;
}

std::vector<SpendCount> SpendLedger::take_unsaved() {
  std::vector<SpendCount> taken;
  for (const auto& [key, count] : std::exchange(unsaved_, {})) taken.push_back(count);
  return taken;
}

void SpendLedger::take_changes(std::vector<SpendDelta>& deltas, std::vector<SpendCount>& counts) {
  for (const auto& [tenant, first] : std::exchange(changed_, {})) {
    Account& account = accounts_[tenant];
    deltas.push_back({tenant, writer_, std::exchange(account.unpublished, {}), account.own.usd});
    for (auto day = first ? account.days.lower_bound(*first) : account.days.end();
         day != account.days.end(); ++day) {
      if (const auto own = day->second.by_writer.find(writer_); own != day->second.by_writer.end())
        counts.push_back({tenant, writer_, day->first, own->second});
    }
  }
}

void SpendLedger::learn(const SpendDelta& delta) {
  accounts_[delta.tenant].others_usd[delta.writer] = std::max(delta.reserved_usd, 0.0);
}

void SpendLedger::confirm(const SpendDelta& delta) {
  Reservations& unheard = accounts_[delta.tenant].unheard;
  unheard.add({-std::min(delta.made.count, unheard.count), -delta.made.usd});
}

void SpendLedger::forget_reservations(std::uint64_t writer) {
  for (auto& [tenant, account] : accounts_) account.others_usd.erase(writer);
}

void SpendLedger::count_others(std::int64_t others, bool afresh) {
  others_ = static_cast<double>(others);
  if (!afresh) return;
  for (auto& [tenant, account] : accounts_) {
    account.unpublished = account.unheard = {};
    account.others_usd.clear();
    if (!account.days.empty()) changed_[tenant] = account.days.begin()->first;
    changed_.try_emplace(tenant);
  }
}

void SpendLedger::count_absent(std::int64_t absent) {
  absent_ = static_cast<double>(absent);
  if (absent > 0) return;
  for (auto& [tenant, account] : accounts_) {
    for (auto& [day, daily] : account.days) daily.assumed_usd = 0;
  }
}

}  // namespace tokenpace::routing
