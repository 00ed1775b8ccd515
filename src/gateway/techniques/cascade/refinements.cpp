#include "gateway/techniques/cascade/refinements.h"
#include <utility>

namespace tokenpace::gateway::cascade {
namespace {

constexpr std::size_t overhead = 400;

}  // namespace

bool Refinements::has_room() {
  const std::scoped_lock lock(mutex_);
  return entries_.size() - settled_.size() < most_pending;
}

void Refinements::open(const std::string& id, std::string owner) {
  const std::scoped_lock lock(mutex_);
  entries_[id].owner = std::move(owner);
}

void Refinements::settle(const std::string& id, std::string json, Instant at) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_.at(id);
  for (const auto& [waiter, then] : std::exchange(entry.waiters, {})) then(json);
  bytes_ += json.size() + overhead;
  entry.json = std::move(json);
  settled_.emplace_back(at, id);
  trim(at);
}

void Refinements::trim(Instant at) {
  while (!settled_.empty() && (bytes_ > most_bytes || at - settled_.front().first > lifetime)) {
    bytes_ -= entries_.extract(settled_.front().second).mapped().json->size() + overhead;
    settled_.pop_front();
  }
}

Refinements::Found Refinements::find(const std::string& id, const std::string& owner, Instant at,
                                     const void* waiter,
                                     std::function<void(const std::string&)> then) {
  const std::scoped_lock lock(mutex_);
  trim(at);
  const auto found = entries_.find(id);
  if (found == entries_.end() || found->second.owner != owner) return {};
  if (!found->second.json) found->second.waiters[waiter] = std::move(then);
  return {true, found->second.json};
}

void Refinements::take_back(const std::string& id, const void* waiter) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = entries_.find(id); found != entries_.end())
    found->second.waiters.erase(waiter);
}

}  // namespace tokenpace::gateway::cascade
