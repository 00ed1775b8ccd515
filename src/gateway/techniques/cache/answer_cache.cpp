#include "gateway/techniques/cache/answer_cache.h"

#include <algorithm>
#include <utility>

namespace tokenpace::gateway::cache {
namespace {

constexpr std::size_t shortlist = 48, most_neighbours = 8;
// Each further neighbour that gave the same answer lets a match be this much less similar.
constexpr double allowance_each = 0.022;

}  // namespace

AnswerCache::AnswerCache(const Settings& settings)
    : settings_(settings), most_bytes_(static_cast<std::size_t>(settings.max_mb) * 1'000'000) {}

bool AnswerCache::is_stale(const Entry& entry, Instant at) const {
  return at - entry.answer->made_at >= settings_.ttl;
}

std::shared_ptr<const Answer> AnswerCache::find(const std::string& key, Instant at) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end() || is_stale(*found->second, at)) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->answer;
}

void AnswerCache::put(const std::string& key, std::shared_ptr<const Answer> answer) {
  if (answer->body.size() > largest_answer()) return;
  const std::scoped_lock lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end()) drop(found->second);
  Entry& entry = entries_.emplace_front(Entry{key, std::move(answer)});
  by_key_.emplace(entry.key, entries_.begin());
  weigh(entry);
  trim(entry.answer->made_at);
}

bool AnswerCache::erase(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return false;
  drop(found->second);
  return true;
}

void AnswerCache::describe(const std::string& key, Meaning meaning) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return;
  Entry& entry = *found->second;
  drop_meaning(entry);
  Partition& partition = partitions_[meaning.partition];
  entry.place = partition.entries.size();
  partition.sketches.push_back(meaning.vector.sketch);
  partition.entries.push_back(found->second);
  entry.meaning = std::move(meaning);
  weigh(entry);
  trim(entry.answer->made_at);
}

void AnswerCache::forget_meaning(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end()) drop_meaning(*found->second);
}

bool AnswerCache::has_partition(const std::string& partition) {
  const std::scoped_lock lock(mutex_);
  return partitions_.contains(partition);
}

AnswerCache::Neighbours AnswerCache::neighbours_of(const Vector& wanted, const Partition& partition,
                                                   Instant at) const {
  Neighbours near;
  for (const std::size_t index : nearest_sketches(partition.sketches, wanted.sketch, shortlist)) {
    const auto place = partition.entries[index];
    if (!is_stale(*place, at)) near.emplace_back(similarity(wanted, place->meaning->vector), place);
  }
  std::ranges::sort(near, std::greater{}, &Neighbours::value_type::first);
  near.resize(std::min(near.size(), most_neighbours));
  return near;
}

// How many of the nearest, in a row, gave one answer. That says nothing where unrelated questions
// got it too.
std::size_t AnswerCache::agreeing(const Neighbours& near, const Partition& partition) {
  constexpr std::size_t samples = 8;
  const prompt::AnswerFingerprint& fingerprint = near.front().second->meaning->fingerprint;
  std::size_t anywhere = 0;
  for (std::size_t i = 0; i < samples; ++i)
    anywhere += prompt::agree(
                    fingerprint,
                    partition.entries[i * partition.entries.size() / samples]->meaning->fingerprint)
                    ? 1
                    : 0;
  if (anywhere > samples / 2) return 1;
  return std::ranges::find_if(near,
                              [&](const auto& each) {
                                return !prompt::agree(fingerprint,
                                                      each.second->meaning->fingerprint);
                              }) -
         near.begin();
}

AnswerCache::Similar AnswerCache::find_similar(const Meaning& wanted, Instant at) {
  const std::scoped_lock lock(mutex_);
  const auto partition = partitions_.find(wanted.partition);
  if (partition == partitions_.end()) return {};
  const Neighbours near = neighbours_of(wanted.vector, partition->second, at);
  if (near.empty()) return {};
  const std::size_t backers = settings_.consensus ? agreeing(near, partition->second) : 1;
  const double least = settings_.similarity - (allowance_each * static_cast<double>(backers - 1));
  const auto& [likeness, place] = near.front();
  if (likeness < least) return {};
  if (const auto veto = veto_between(wanted.question, place->meaning->question))
    return {.veto = veto};
  entries_.splice(entries_.begin(), entries_, place);
  return {place->answer, place->key};
}

AnswerCache::Size AnswerCache::size() {
  const std::scoped_lock lock(mutex_);
  return {entries_.size(), bytes_};
}

void AnswerCache::drop_meaning(Entry& entry) {
  if (!entry.meaning) return;
  const auto found = partitions_.find(entry.meaning->partition);
  auto& [sketches, entries] = found->second;
  sketches[entry.place] = sketches.back();
  entries[entry.place] = entries.back();
  entries[entry.place]->place = entry.place;
  sketches.pop_back();
  entries.pop_back();
  if (entries.empty()) partitions_.erase(found);
  entry.meaning.reset();
  weigh(entry);
}

void AnswerCache::drop(Place place) {
  drop_meaning(*place);
  bytes_ -= place->bytes;
  by_key_.erase(place->key);
  entries_.erase(place);
}

void AnswerCache::weigh(Entry& entry) {
  constexpr std::size_t overhead = 256;  // of the allocations that hold it
  std::size_t bytes = sizeof(Entry) + sizeof(Answer) + overhead + entry.answer->body.capacity();
  if (const auto& meaning = entry.meaning)
    bytes += overhead + meaning->question.size() + meaning->vector.parts.size() +
             (meaning->fingerprint.terms.capacity() * sizeof(std::uint32_t));
  bytes_ += bytes - std::exchange(entry.bytes, bytes);
}

void AnswerCache::trim(Instant at) {
  while (!entries_.empty() && (bytes_ > most_bytes_ || is_stale(entries_.back(), at)))
    drop(std::prev(entries_.end()));
}

}  // namespace tokenpace::gateway::cache
