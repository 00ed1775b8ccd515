#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include "core/clock.h"

namespace tokenpace::ledger {

// Passes work to one thread in batches. It never makes a sender wait: what does not fit is counted.
template <class Item>
class Mailbox {
 public:
  explicit Mailbox(std::int64_t capacity) : capacity_(capacity) {}

  void put(Item item, std::int64_t weight = 1) {
    std::unique_lock lock(mutex_);
    if (weight_ > 0 && weight_ + weight > capacity_) {
      dropped_ += weight;
      return;
    }
    weight_ += weight;
    items_.push_back(std::move(item));
    const bool first = items_.size() == 1;
    lock.unlock();
    if (first) changed_.notify_one();
  }

  // Waits up to `patience` for an item, and then `gather` for more. False once closed and empty.
  bool take(std::vector<Item>& items, Duration gather, Duration patience = 1h) {
    items.clear();
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, patience, [&] { return !items_.empty() || closed_ || hurried_; }))
      changed_.wait_for(lock, gather, [&] { return closed_ || hurried_; });
    items.swap(items_);
    weight_ = 0;
    hurried_ = false;
    return !closed_ || !items.empty();
  }

  void hurry() { raise(hurried_); }  // ends one wait
  void close() { raise(closed_); }
  [[nodiscard]] bool closed() const { return closed_; }

  void count_dropped(std::int64_t weight) { dropped_ += weight; }
  [[nodiscard]] std::int64_t dropped() const { return dropped_; }

 private:
  void raise(std::atomic<bool>& flag) {
    const std::scoped_lock lock(mutex_);
    flag = true;
    changed_.notify_one();
  }

  std::int64_t capacity_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Item> items_;
  std::int64_t weight_ = 0;
  std::atomic<std::int64_t> dropped_ = 0;
  std::atomic<bool> closed_ = false, hurried_ = false;
};

}  // namespace tokenpace::ledger
