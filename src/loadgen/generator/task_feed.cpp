#include "loadgen/generator/task_feed.h"

#include <algorithm>
#include <utility>

#include "base/scheduling.h"

namespace tokenpace::loadgen {
namespace {

constexpr std::size_t most_bytes = std::size_t{64} << 20U;

}  // namespace

TaskFeed::TaskFeed(Source source, std::size_t ahead) : source_(std::move(source)), ahead_(ahead) {
  std::unique_lock lock(mutex_);
  fill(lock);
  thread_ = std::thread([this] { run(); });
}

void TaskFeed::stop() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

bool TaskFeed::full() const {
  return dry_ || ready_.size() >= ahead_ || ready_bytes_ >= most_bytes;
}

// Build in short bursts, so that no timing thread waits long for a core.
bool TaskFeed::wants_more() const {
  constexpr std::size_t burst = 32;
  return !full() && ready_.size() + std::min(burst, ahead_ / 2) <= ahead_;
}

void TaskFeed::fill(std::unique_lock<std::mutex>& lock) {
  while (!closing_ && (!rushed_.empty() || !full())) {
    if (!rushed_.empty()) {
      const std::function<void()> work = std::move(rushed_.front());
      rushed_.pop_front();
      lock.unlock();
      work();
      lock.lock();
      continue;
    }
    lock.unlock();
    std::optional<Task> task = source_();
    lock.lock();
    dry_ = !task;
    if (dry_) continue;
    ready_bytes_ += task->bytes();
    ready_.push_back(std::move(*task));
  }
}

void TaskFeed::run() {
  give_way();
  std::unique_lock lock(mutex_);
  try {
    while (!closing_) {
      wake_.wait(lock, [this] { return closing_ || !rushed_.empty() || wants_more(); });
      fill(lock);
    }
  } catch (...) {
    if (!lock) lock.lock();
    failure_ = std::current_exception();
  }
}

TaskFeed::Taken TaskFeed::take() {
  const std::scoped_lock lock(mutex_);
  if (ready_.empty()) return {.dry = dry_};
  Taken taken{.task = std::move(ready_.front())};
  ready_.pop_front();
  ready_bytes_ -= taken.task->bytes();
  if (wants_more()) wake_.notify_one();
  return taken;
}

void TaskFeed::rush(std::function<void()> work) {
  const std::scoped_lock lock(mutex_);
  rushed_.push_back(std::move(work));
  wake_.notify_one();
}

void TaskFeed::check() {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace tokenpace::loadgen
