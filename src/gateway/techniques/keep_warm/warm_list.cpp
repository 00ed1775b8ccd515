#include "gateway/techniques/keep_warm/warm_list.h"

#include <algorithm>

namespace tokenpace::gateway::keep_warm {

void WarmList::note(std::uint64_t prefix, double tokens, std::size_t places, Instant at,
                    const std::function<Ping()>& make) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = kept_.find(prefix); found != kept_.end()) {
    found->second.worth += tokens;
    found->second.touched_at = at;
    found->second.refreshes = 0;
    return;
  }
  if (counted_.size() == most_counted) counted_.clear();
  const double worth = counted_[prefix] += tokens;
  if (worth == tokens || places == 0) return;
  while (kept_.size() >= places) {
    const auto least =
        std::ranges::min_element(kept_, {}, [](const auto& each) { return each.second.worth; });
    if (least->second.worth >= worth) return;
    kept_.erase(least);
  }
  counted_.erase(prefix);
  kept_[prefix] = {make(), worth, at};
}

std::vector<WarmList::Ping> WarmList::take_due(Duration every, Instant at) {
  const std::scoped_lock lock(mutex_);
  std::vector<Ping> due;
  for (auto& [hash, prefix] : kept_) {
    if (at - prefix.touched_at < every) continue;
    prefix.touched_at = at;
    ++prefix.refreshes;
    due.push_back(prefix.ping);
  }
  std::erase_if(kept_, [](const auto& each) { return each.second.refreshes >= most_refreshes; });
  return due;
}

WarmList::Hour& WarmList::hour_of(Instant at) {
  return hours_.at(static_cast<std::size_t>(at.time_since_epoch() / 1h) % hours_.size());
}

bool WarmList::spend(double usd, double most, Instant at) {
  const std::scoped_lock lock(mutex_);
  const std::int64_t number = at.time_since_epoch() / 1h;
  double total = usd;
  for (const Hour& hour : hours_) total += number - hour.number < std::ssize(hours_) ? hour.usd : 0;
  if (usd > 0 && total > most) return false;
  Hour& hour = hour_of(at);
  hour = {number, usd + (hour.number == number ? hour.usd : 0)};
  return true;
}

void WarmList::refund(double usd, Instant spent_at) {
  const std::scoped_lock lock(mutex_);
  hour_of(spent_at).usd -= usd;
}

}  // namespace tokenpace::gateway::keep_warm
