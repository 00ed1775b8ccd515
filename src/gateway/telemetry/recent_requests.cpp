#include "gateway/telemetry/recent_requests.h"

#include <algorithm>

namespace tokenpace::telemetry {
namespace {

constexpr std::int64_t result_range = std::int64_t{1} << 24U;

}  // namespace

std::size_t RecentRequests::add_group(std::size_t rank) {
  groups_.push_back({.rank = rank});
  return groups_.size() - 1;
}

// The most that one group may hold: what small groups leave unused goes to the larger ones.
std::size_t RecentRequests::share(std::size_t total) const {
  std::vector<std::size_t> sizes;
  sizes.reserve(groups_.size());
  for (const Group& group : groups_) sizes.push_back(group.requests.size());
  std::ranges::sort(sizes);
  std::size_t left = total;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::size_t even = left / (sizes.size() - i);
    if (sizes[i] > even) return even;
    left -= sizes[i];
  }
  return total;
}

void RecentRequests::add(std::size_t group, std::int64_t result, std::int64_t id) {
  groups_[group].requests.push_back((id * result_range) + result);
  ++added_;
  // The slack spreads the cost of trimming over many requests.
  if (++held_ <= capacity_ + (capacity_ / 8)) return;
  const std::size_t most = share(capacity_);
  for (Group& each : groups_) {
    for (; each.requests.size() > most; --held_) {
      each.complete_from = (each.requests.front() / result_range) + 1;
      each.requests.pop_front();
    }
  }
}

RecentRequests::Selection RecentRequests::select(std::size_t most_groups,
                                                 std::size_t most_requests) const {
  std::vector<const Group*> ranked;
  ranked.reserve(groups_.size());
  for (const Group& group : groups_) ranked.push_back(&group);
  std::ranges::sort(ranked, {}, [](const Group* group) { return std::pair(group->rank, group); });
  Selection found{.missing = added_,
                  .groups_left_out = ranked.size() - std::min(ranked.size(), most_groups)};
  const std::size_t most = share(most_requests);
  for (std::size_t place = 0; const Group* group : ranked) {
    const std::size_t size = group->requests.size();
    const std::size_t first = place++ < most_groups ? size - std::min(size, most) : size;
    found.complete_from =
        std::max(found.complete_from, first > 0 ? (group->requests[first - 1] / result_range) + 1
                                                : group->complete_from);
    for (std::size_t i = first; i < size; ++i, --found.missing)
      found.ids[group->requests[i] % result_range].push_back(group->requests[i] / result_range);
  }
  return found;
}

}  // namespace tokenpace::telemetry
