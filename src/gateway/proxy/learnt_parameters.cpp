#include "gateway/proxy/learnt_parameters.h"

#include <algorithm>

#include "base/hash.h"

namespace tokenpace::gateway {

void LearntParameters::learn(std::uint64_t tenant, std::string_view model, const Quirks& quirks,
                             Instant at) {
  const std::scoped_lock lock(mutex_);
  if (!tenants_.contains(tenant) && tenants_.size() >= most_tenants) {
    std::erase_if(tenants_, [&](const auto& each) {
      return std::ranges::all_of(each.second,
                                 [&](const auto& entry) { return at >= entry.second.until; });
    });
    if (tenants_.size() >= most_tenants) return;
  }
  auto& models = tenants_[tenant];
  models[hash_of(model)] = {quirks, at + believed_for};
  if (models.size() > most_models) {
    models.erase(
        std::ranges::min_element(models, {}, [](const auto& each) { return each.second.until; }));
  }
  latest_ = at + believed_for;
}

std::optional<Quirks> LearntParameters::find(std::uint64_t tenant, std::string_view model,
                                             Instant at) const {
  if (at >= latest_.load()) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  const auto models = tenants_.find(tenant);
  if (models == tenants_.end()) return std::nullopt;
  const auto found = models->second.find(hash_of(model));
  if (found == models->second.end() || at >= found->second.until) return std::nullopt;
  return found->second.quirks;
}

}  // namespace tokenpace::gateway
