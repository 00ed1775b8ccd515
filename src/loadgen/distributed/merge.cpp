#include "loadgen/distributed/merge.h"

#include <algorithm>
#include <utility>

namespace tokenpace::distributed {

Merge::Merge(const std::vector<double>& fractions, std::atomic<std::int64_t>& next_id)
    : next_id_(next_id) {
  for (const double fraction : fractions) sources_.push_back({.fraction = fraction});
}

void Merge::begin_round() {
  resting_.clear();
  for (Source& source : sources_) source.known_to = {};
}

void Merge::add(std::int64_t rank, loadgen::PollResult& polled) {
  Source& source = sources_.at(rank);
  source.starts.insert(source.starts.end(), polled.starts.begin(), polled.starts.end());
  source.known_to = polled.at_rest ? WallTime::max() : polled.as_of;
  if (polled.at_rest) resting_.push_back(&source);
  for (Record& record : std::exchange(polled.records, {})) {
    const WallTime end = time_after(record.started_at, record.duration_ms.value_or(0));
    ends_.push(end);
    source.last_end = std::max(source.last_end, end);
    record.rank = rank;
    if (const auto slot = source.open.extract(record.position)) {
      release(source, std::move(record), slot.mapped());
    } else {
      const std::int64_t position = record.position;
      source.early.emplace(position, std::move(record));
    }
  }
}

void Merge::abandon(std::int64_t rank) { sources_.at(rank).known_to = WallTime::max(); }

std::vector<Record> Merge::take() {
  const WallTime known_to = std::ranges::min_element(sources_, {}, &Source::known_to)->known_to;
  std::vector<std::pair<WallTime, Source*>> due;
  for (Source& source : sources_) {
    for (; !source.starts.empty() && source.starts.front() <= known_to; source.starts.pop_front())
      due.emplace_back(source.starts.front(), &source);
  }
  std::ranges::sort(due);
  for (const auto& [at, source] : due) place(*source, at);
  return std::exchange(ready_, {});
}

// Every rank has reported up to `at`, so all that ended before it is known.
void Merge::place(Source& source, WallTime at) {
  for (; !ends_.empty() && ends_.top() < at; ends_.pop()) --in_flight_;
  for (const Source* other : resting_) absent_ += other->last_end < at ? other->fraction : 0;
  const Slot slot{.position = placed_++, .id = next_id_++, .in_flight = in_flight_++};
  const std::int64_t own = source.placed++;
  if (auto early = source.early.extract(own)) {
    release(source, std::move(early.mapped()), slot);
  } else {
    source.open.emplace(own, slot);
  }
}

void Merge::release(Source& source, Record record, const Slot& slot) {
  if (const std::optional<std::int64_t> own = record.task) {
    record.task = source.tasks.try_emplace(*own, slot.id).first->second;
    if (record.task_ms || record.status != Status::ok) source.tasks.erase(*own);
  }
  record.id = slot.id;
  record.position = slot.position;
  record.in_flight = std::max(slot.in_flight, record.in_flight.value_or(0));
  ready_.push_back(std::move(record));
}

std::int64_t Merge::missing(std::int64_t rank) const {
  const Source& source = sources_.at(rank);
  return std::ssize(source.open) + std::ssize(source.starts) - std::ssize(source.early);
}

double Merge::shortfall() const {
  return absent_ / static_cast<double>(std::max<std::int64_t>(placed_, 1));
}

}  // namespace tokenpace::distributed
