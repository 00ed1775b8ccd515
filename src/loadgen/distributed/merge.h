#pragma once
// Merges the records of several ranks into one sequence.

#include <atomic>
#include <cstdint>
#include <deque>
#include <queue>
#include <unordered_map>
#include <vector>

#include "loadgen/generator/load.h"

namespace tokenpace::distributed {

// Numbers the records of several ranks as one process would have: in the order that they were sent,
// which says nothing of how they went. So a verdict may be judged on them as they come.
class Merge {
 public:
  // `fractions` are of the load, by rank.
  Merge(const std::vector<double>& fractions, std::atomic<std::int64_t>& next_id);

  void begin_round();
  void add(std::int64_t rank, loadgen::PollResult& polled);  // takes its starts and records
  void abandon(std::int64_t rank);
  std::vector<Record> take();

  [[nodiscard]] std::int64_t missing(std::int64_t rank) const;  // sent, and not yet recorded
  // The part of the load that was absent because ranks had done their share, on average.
  [[nodiscard]] double shortfall() const;

 private:
  struct Slot {
    std::int64_t position = 0, id = 0, in_flight = 0;
  };
  struct Source {
    double fraction = 0;
    std::deque<WallTime> starts;  // that have no slot yet
    std::int64_t placed = 0;
    WallTime known_to, last_end;
    // These two go by the rank's own positions, and the third by its own ids.
    std::unordered_map<std::int64_t, Slot> open;
    std::unordered_map<std::int64_t, Record> early;
    std::unordered_map<std::int64_t, std::int64_t> tasks;
  };

  void place(Source& source, WallTime at);
  void release(Source& source, Record record, const Slot& slot);

  std::vector<Source> sources_;
  std::vector<const Source*> resting_;
  std::atomic<std::int64_t>& next_id_;
  std::priority_queue<WallTime, std::vector<WallTime>, std::greater<>> ends_;
  std::vector<Record> ready_;
  std::int64_t placed_ = 0, in_flight_ = 0;
  double absent_ = 0;
};

}  // namespace tokenpace::distributed
