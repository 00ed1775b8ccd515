#pragma once

// A queue that passes work to one thread in batches. It never blocks a sender: what does not fit is
// dropped and counted.

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/clock.h"

namespace tokenpace::inline base {

// A sender may hold the capacity less half of what the others hold, so one that floods it leaves
// room for the rest, and together they hold at most twice the capacity.
template <class Item>
class BoundedQueue {
 public:
  using Sender = std::uint64_t;
  static constexpr Sender anyone = 0;

  explicit BoundedQueue(std::int64_t capacity) : capacity_(capacity) {}

  void put(Item&& item, std::int64_t weight = 1, Sender sender = anyone) {
    std::unique_lock lock(mutex_);
    Share& share = shares_[sender];
    if (weight_ > 0 && share.weight + weight > capacity_ - ((weight_ - share.weight) / 2)) {
      share.dropped += weight;
      dropped_ += weight;
      return;
    }
    share.weight += weight;
    weight_ += weight;
    items_.push_back(std::move(item));
    const bool first = items_.size() == 1;
    lock.unlock();
    if (first) changed_.notify_one();
  }

  // Waits up to `patience` for an item, and then `gather` for more.
  void wait(Duration gather, Duration patience) {
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, patience, [&] { return !items_.empty() || closed_ || hurried_; }))
      changed_.wait_for(lock, gather, [&] { return closed_ || hurried_; });
  }

  // Takes all that it holds. False once closed and empty.
  bool take_now(std::vector<Item>& items) {
    items.clear();
    const std::scoped_lock lock(mutex_);
    items.swap(items_);
    for (auto& [sender, share] : shares_) share.weight = 0;
    weight_ = 0;
    hurried_ = false;
    return !closed_ || !items.empty();
  }

  bool take(std::vector<Item>& items, Duration gather, Duration patience = 1h) {
    items.clear();  // so that they hold no memory during the wait
    wait(gather, patience);
    return take_now(items);
  }

  [[nodiscard]] std::int64_t weight() const {
    const std::scoped_lock lock(mutex_);
    return weight_;
  }

  void hurry() { raise(hurried_); }  // ends one wait
  void close() { raise(closed_); }
  [[nodiscard]] bool closed() const { return closed_; }

  void count_dropped(std::int64_t weight, Sender sender = anyone) {
    const std::scoped_lock lock(mutex_);
    shares_[sender].dropped += weight;
    dropped_ += weight;
  }
  [[nodiscard]] std::int64_t dropped(Sender sender = anyone) const {
    const std::scoped_lock lock(mutex_);
    if (sender == anyone) return dropped_;
    const auto found = shares_.find(sender);
    return found != shares_.end() ? found->second.dropped : 0;
  }

 private:
  struct Share {
    std::int64_t weight = 0, dropped = 0;
  };

  void raise(std::atomic<bool>& flag) {
    const std::scoped_lock lock(mutex_);
    flag = true;
    changed_.notify_one();
  }

  std::int64_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Item> items_;
  std::unordered_map<Sender, Share> shares_;
  std::int64_t weight_ = 0, dropped_ = 0;
  std::atomic<bool> closed_ = false, hurried_ = false;
};

}  // namespace tokenpace::inline base
