#include "gateway/techniques/response_store/content_store.h"

#include <algorithm>

namespace tokenpace::gateway::response_store {

std::size_t ContentStore::Entry::bytes() const {
  constexpr std::size_t overhead = 512;  // its nodes, and perhaps its owner's
  return id.size() + text->size() + overhead;
}

void ContentStore::drop_oldest(Owner& owner) {
  const Entry& oldest = owner.entries.front();
  owner.bytes -= oldest.bytes();
  bytes_ -= oldest.bytes();
  owner.by_id.erase(oldest.id);
  owner.entries.pop_front();
}

void ContentStore::drop_expired(Instant at) {
  if (at - swept_at_ < 1s) return;
  swept_at_ = at;
  for (auto& [name, owner] : owners_) {
    while (!owner.entries.empty() && at - owner.entries.front().used_at >= lifetime_)
      drop_oldest(owner);
  }
  std::erase_if(owners_, [](const auto& each) { return each.second.entries.empty(); });
}

void ContentStore::put(const std::string& owner, const std::string& id, std::string text,
                       Instant at) {
  if (text.size() > largest_text()) return;
  text.shrink_to_fit();
  const std::scoped_lock lock(mutex_);
  drop_expired(at);
  Owner& own = owners_[owner];
  if (own.by_id.contains(id)) return;
  const Entry& entry =
      own.entries.emplace_back(Entry{id, std::make_shared<const std::string>(std::move(text)), at});
  own.by_id[entry.id] = std::prev(own.entries.end());
  own.bytes += entry.bytes();
  bytes_ += entry.bytes();
  while (bytes_ > most_bytes_)
    drop_oldest(std::ranges::max_element(owners_, {}, [](const auto& each) {
                  return each.second.bytes;
                })->second);
}

ContentStore::Text ContentStore::find(const std::string& owner, const std::string& id, Instant at) {
  const std::scoped_lock lock(mutex_);
  drop_expired(at);
  const auto own = owners_.find(owner);
  if (own == owners_.end()) return nullptr;
  const auto found = own->second.by_id.find(id);
  if (found == own->second.by_id.end() || at - found->second->used_at >= lifetime_) return nullptr;
  found->second->used_at = at;
  own->second.entries.splice(own->second.entries.end(), own->second.entries, found->second);
  return found->second->text;
}

}  // namespace tokenpace::gateway::response_store
