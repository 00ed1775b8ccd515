#include "gateway/ownership/resource_table.h"

#include <algorithm>
#include <utility>

namespace tokenpace::gateway {

ResourceTable::Entries::iterator ResourceTable::entry_of(std::uint64_t id, std::uint64_t owner) {
  const auto [first, last] = entries_.equal_range(id);
  const auto found =
      std::find_if(first, last, [&](const auto& each) { return each.second.owner == owner; });
  return found == last ? entries_.end() : found;
}

Resource ResourceTable::evict() {
  const auto longest =
      std::ranges::max_element(arrivals_, {}, [](const auto& each) { return each.second.size(); });
  const auto entry = entry_of(longest->second.front(), longest->first.first);
  const Resource evicted = entry->second.with(entry->first);
  entries_.erase(entry);
  longest->second.pop_front();
  return evicted;
}

ResourceChanges ResourceTable::add(std::span<const Resource> resources) {
  ResourceChanges changes;
  const std::scoped_lock lock(mutex_);
  for (const Resource& resource : resources) {
    const Entry entry{resource.owner, resource.target, resource.created_us, resource.lasting};
    const auto earlier = entry_of(resource.id, resource.owner);
    if (earlier == entries_.end()) {
      entries_.emplace(resource.id, entry);
      arrivals_[{resource.owner, resource.lasting}].push_back(resource.id);
      changes.added.push_back(resource);
      if (entries_.size() > capacity_) changes.removed.push_back(evict());
    } else if (earlier->second.created_us < resource.created_us) {
      changes.removed.push_back(std::exchange(earlier->second, entry).with(resource.id));
      changes.added.push_back(resource);
    }
  }
  return changes;
}

Ownership ResourceTable::find(std::uint64_t id, std::uint64_t owner) const {
  using Kind = Ownership::Kind;
  const std::scoped_lock lock(mutex_);
  const auto [first, last] = entries_.equal_range(id);
  if (first == last) return {};
  const auto own =
      std::find_if(first, last, [&](const auto& each) { return each.second.owner == owner; });
  if (own == last) {
    const auto newest = std::max_element(first, last, [](const auto& a, const auto& b) {
      return a.second.created_us < b.second.created_us;
    });
    return {newest->second.owner == Resource::no_owner ? Kind::unowned : Kind::foreign,
            newest->second.target};
  }
  const bool replaced = std::any_of(first, last, [&](const auto& each) {
    return each.second.target == own->second.target &&
           each.second.created_us > own->second.created_us;
  });
  return {replaced ? Kind::replaced : Kind::own, own->second.target};
}

std::vector<Resource> ResourceTable::all() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Resource> found;
  found.reserve(entries_.size());
  for (const auto& [id, entry] : entries_) found.push_back(entry.with(id));
  return found;
}

}  // namespace tokenpace::gateway
