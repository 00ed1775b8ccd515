#include "gateway/routing/upstream_state.h"

#include <algorithm>

namespace tokenpace::routing {

std::int64_t UpstreamState::slots_for(Priority priority, Instant at) const {
  const std::int64_t cap = *limits.max_concurrency;
  if (priority == Priority::interactive) return cap;
  const bool wanted = interactive_at && at - *interactive_at < reserve_held_for;
  return std::max<std::int64_t>(
      cap - reserve.value_or(wanted ? std::max<std::int64_t>(cap / 4, 1) : 0), 1);
}

bool UpstreamState::has_room(Priority priority, double tokens, Instant at) const {
  if ((claimed_by && priority >= *claimed_by) || quota.wait_for(tokens, limits, at) > Duration{} ||
      quota.is_in_doubt(tokens, limits))
    return false;
  return !limits.max_concurrency || (in_flight < *limits.max_concurrency &&
                                     in_flight - interactive_in_flight < slots_for(priority, at));
}

bool UpstreamState::has_spare(std::int64_t most_without_a_cap, double tokens, Instant at) const {
  if (!has_room(Priority::batch, tokens, at)) return false;
  // Half of a quota is left for whoever comes next.
  if (quota.requests.wait_for(static_cast<double>(limits.rpm.value_or(0)) / 2, limits.rpm, at) >
          Duration{} ||
      quota.tokens.wait_for(static_cast<double>(limits.tpm.value_or(0)) / 2, limits.tpm, at) >
          Duration{})
    return false;
  if (!limits.max_concurrency)
    return in_flight == batch_in_flight && in_flight < most_without_a_cap;
  const std::int64_t cap = *limits.max_concurrency;
  return in_flight <
         std::max<std::int64_t>(cap - reserve.value_or(std::max<std::int64_t>(cap / 4, 1)), 1);
}

PathHealth& UpstreamState::path(std::uint64_t hash) {
  if (paths.size() >= most_paths && !paths.contains(hash))
    paths.erase(std::ranges::min_element(paths, {},
                                         [](const auto& each) { return each.second.used_at(); }));
  return paths[hash];
}

const Forecaster* UpstreamState::forecaster(Kind kind, std::uint64_t model) const {
  const auto found = models.find({kind, model});
  return found == models.end() ? nullptr : &found->second.forecaster;
}

Forecaster* UpstreamState::learner(Kind kind, std::uint64_t model,
                                   std::optional<std::uint64_t> tenant) {
  const auto [found, is_new] = models.try_emplace({kind, model});
  Model& known = found->second;
  known.tenant = is_new || known.tenant == tenant ? tenant : std::nullopt;
  known.last_update = ++updates;
  if (models.size() <= most_models) return &known.forecaster;
  std::map<std::optional<std::uint64_t>, std::int64_t> brought;
  for (const auto& [key, each] : models) ++brought[each.tenant];
  models.erase(std::ranges::min_element(models, {}, [&](const auto& each) {
    return std::pair(-brought[each.second.tenant], each.second.last_update);
  }));
  return &known.forecaster;
}

}  // namespace tokenpace::routing
