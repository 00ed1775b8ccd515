#include "results/history/catalog.h"

#include <algorithm>

#include "results/history/segment.h"

namespace tokenpace::history {

// An imported run may have any ids.
std::int64_t RunEntry::first_segment() const {
  constexpr std::int64_t most_segments = 100'000;
  return std::max(
      {store::segment_of(extent.first_id), last_segment() - most_segments, std::int64_t{0}});
}

std::int64_t RunEntry::last_segment() const {
  return extent.last_id < 0 ? -1 : store::segment_of(extent.last_id);
}

bool RunEntry::is_current(const store::SegmentInfo& segment) const {
  return segment.number >= first_segment() && segment.number <= last_segment() &&
         segment.first_id >= extent.first_id &&
         (segment.runs_last_id >= extent.last_id ||
          store::segment_of(segment.runs_last_id) > segment.number);
}

void Catalog::refresh() {
  if (!database_) database_ = store::Database::open(location_, store::Database::live_patience);
  database_->reopen_if_replaced();
  // In this order, so that none is newer than the extent by which it is judged.
  std::vector<store::SegmentInfo> segments = database_->segments().list();
  std::vector<RunEntry> runs;
  std::map<std::string, std::size_t> places;
  for (store::RunExtent& extent : database_->segments().extents()) {
    if (!known_.contains(extent.run)) {
      const std::optional<Run> run = database_->find(extent.run);
      if (!run) continue;
      known_[extent.run].run = *run;
    }
    places[extent.run] = runs.size();
    runs.push_back({known_[extent.run].run, std::move(extent)});
  }
  std::erase_if(known_, [&](const auto& each) { return !places.contains(each.first); });
  outdated_keys_.clear();
  for (store::SegmentInfo& segment : segments) {
    const auto place = places.find(segment.run);
    if (place == places.end()) continue;
    if (RunEntry& entry = runs[place->second]; entry.is_current(segment)) {
      entry.stored.emplace(segment.number, std::move(segment));
    } else {
      outdated_keys_.push_back(segment.key);
    }
  }
  runs_ = std::move(runs);
}

const std::vector<ResultInfo>& Catalog::results(const RunEntry& entry) {
  Known& known = known_[entry.run.id];
  if (known.results_as_of != entry.extent.last_id) known.results = database_->results(entry.run.id);
  known.results_as_of = entry.extent.last_id;
  return known.results;
}

store::Segment Catalog::build(const RunEntry& entry, std::int64_t number) {
  known_[entry.run.id].results_as_of.reset();
  SegmentBuilder builder(
      {.run = entry.run.id, .number = number, .runs_last_id = entry.extent.last_id},
      results(entry));
  const std::int64_t first_id = number * store::ids_in_a_segment;
  database_->for_each_in_run(entry.run.id,
                             {.only = SegmentBuilder::fields(),
                              .first_id = first_id,
                              .last_id = first_id + (store::ids_in_a_segment - 1)},
                             [&](const Record& record) { builder.add(record); });
  return std::move(builder).finish();
}

}  // namespace tokenpace::history
