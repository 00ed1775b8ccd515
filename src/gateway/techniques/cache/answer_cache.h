#pragma once

// The response cache: answers by exact key and by their question's meaning, limited in size and
// age.

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "gateway/prompt/answer_fingerprint.h"
#include "gateway/techniques/cache/settings.h"
#include "gateway/techniques/cache/vectors.h"
#include "gateway/techniques/cache/vetoes.h"

namespace tokenpace::gateway::cache {

// A whole reply, as its client was sent it.
struct Answer {
  std::string body;
  bool stream = false, with_usage = false;
  std::string target;
  Instant made_at;
  double took_ms = 0;
  std::optional<double> cost_usd;
};

// What the semantic cache matches a question by.
struct Meaning {
  std::string partition;  // all that must be exactly the same
  std::string question;
  Vector vector;
  prompt::AnswerFingerprint fingerprint;  // of the answer
};

// Evicts the least recently used. Any thread may call it.
class AnswerCache {
 public:
  explicit AnswerCache(const Settings& settings);

  [[nodiscard]] std::size_t most_bytes() const { return most_bytes_; }
  [[nodiscard]] std::size_t largest_answer() const { return most_bytes_ / 8; }

  std::shared_ptr<const Answer> find(const std::string& key, Instant at);  // or null
  void put(const std::string& key, std::shared_ptr<const Answer> answer);

  bool erase(const std::string& key);  // false where there was none

  struct Similar {
    std::shared_ptr<const Answer> answer;  // null for a miss
    std::string key;
    std::optional<Veto> veto;  // of a miss that was near enough
  };
  Similar find_similar(const Meaning& wanted, Instant at);
  [[nodiscard]] bool has_partition(const std::string& partition);
  void describe(const std::string& key, Meaning meaning);
  void forget_meaning(const std::string& key);

  struct Size {
    std::size_t answers = 0, bytes = 0;
  };
  [[nodiscard]] Size size();

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const Answer> answer;
    std::optional<Meaning> meaning;
    std::size_t place = 0;  // in its partition
    std::size_t bytes = 0;
  };
  using Place = std::list<Entry>::iterator;
  struct Partition {
    std::vector<Vector::Sketch> sketches;
    std::vector<Place> entries;
  };
  using Neighbours = std::vector<std::pair<double, Place>>;  // the most similar first

  [[nodiscard]] bool is_stale(const Entry& entry, Instant at) const;
  [[nodiscard]] Neighbours neighbours_of(const Vector& wanted, const Partition& partition,
                                         Instant at) const;
  [[nodiscard]] static std::size_t agreeing(const Neighbours& near, const Partition& partition);
  void drop_meaning(Entry& entry);
  void drop(Place place);
  void weigh(Entry& entry);
  void trim(Instant at);

  Settings settings_;
  std::size_t most_bytes_;
  std::mutex mutex_;
  std::list<Entry> entries_;  // the latest used first
  std::unordered_map<std::string_view, Place> by_key_;
  std::unordered_map<std::string, Partition> partitions_;
  std::size_t bytes_ = 0;
};

}  // namespace tokenpace::gateway::cache
