#include "results/history/indexer.h"

namespace tokenpace::history {

// The next request would outdate a run's last segment, so that one waits for a lull.
std::int64_t Indexer::last_due(const RunEntry& entry, Instant at) {
  constexpr Duration lull = 1min;
  constexpr std::int64_t left_to_its_owner = 3;
  const bool is_own = entry.run.id == own_run_;
  const Seen now{entry.extent.last_id, at};
  Seen& seen =
      seen_.try_emplace(entry.run.id, is_own ? now : Seen{now.last_id, at - lull}).first->second;
  if (seen.last_id != now.last_id) seen = now;
  if (at - seen.since >= lull) return entry.last_segment();
  return entry.last_segment() - (is_own ? 1 : left_to_its_owner);
}

void Indexer::catch_up(Instant at, const std::stop_token& stop) {
  catalog_.refresh();
  store::Segments& segments = catalog_.database().segments();
  for (const std::int64_t key : catalog_.outdated_keys()) segments.remove(key);
  for (const RunEntry& entry : catalog_.runs()) {
    for (std::int64_t number = last_due(entry, at); number >= entry.first_segment(); --number) {
      if (stop.stop_requested()) return;
      if (!entry.stored.contains(number)) segments.save(catalog_.build(entry, number));
    }
  }
}

}  // namespace tokenpace::history
