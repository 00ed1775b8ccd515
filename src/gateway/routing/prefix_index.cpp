#include "gateway/routing/prefix_index.h"

#include <algorithm>
#include <bit>

namespace tokenpace::routing {
namespace {

std::uint32_t second_of(Instant at) {
  return static_cast<std::uint32_t>(at.time_since_epoch() / 1s);
}

}  // namespace

// Bands double from 75 s, so that one ends at five minutes, which is most providers' cache
// lifetime.
std::size_t PrefixIndex::band_of(Duration age) {
  return std::min<std::size_t>(std::bit_width(static_cast<std::uint64_t>(age / 75s)), bands - 1);
}

std::size_t PrefixIndex::place_of(std::uint64_t hash) const {
  const std::size_t first = hash % (slots / ways) * ways;
  std::size_t oldest = first;
  for (std::size_t i = first; i < first + ways; ++i) {
    if (slots_[i].hash == hash) return i;
    if (std::pair(slots_[i].second, slots_[i].uses) <
        std::pair(slots_[oldest].second, slots_[oldest].uses))
      oldest = i;
  }
  return oldest;
}

PrefixIndex::Match PrefixIndex::longest(std::span<const PrefixMark> marks, Instant at) const {
  for (std::size_t count = slots_.empty() ? 0 : marks.size(); count > 0; --count) {
    const PrefixMark& mark = marks[count - 1];
    const Slot& slot = slots_[place_of(mark.hash)];
    const Duration age = std::chrono::seconds(std::max(second_of(at), slot.second) - slot.second);
    if (slot.hash == mark.hash && slot.uses > 0 && age < longest_life)
      return {count, mark.tokens, slot.uses, age};
  }
  return {};
}

void PrefixIndex::add(std::span<const PrefixMark> marks, Instant at) {
  slots_.resize(slots);
  for (const PrefixMark& mark : marks) {
    Slot& slot = slots_[place_of(mark.hash)];
    slot = {mark.hash, second_of(at), slot.hash == mark.hash ? std::min(slot.uses, 1'000U) + 1 : 1};
  }
}

void PrefixIndex::take_back(std::span<const PrefixMark> marks) {
  if (slots_.empty()) return;
  for (const PrefixMark& mark : marks) {
    Slot& slot = slots_[place_of(mark.hash)];
    if (slot.hash == mark.hash && slot.uses > 0) --slot.uses;
  }
}

void PrefixIndex::correct(Duration age, double kept) {
  double& lost = lost_[band_of(age)];
  lost = lost < 1e-6 && kept >= 1 ? 0 : lost + (0.1 * (1 - std::min(kept, 1.0) - lost));
}

}  // namespace tokenpace::routing
