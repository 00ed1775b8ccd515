#pragma once
// Builds requests in advance on a thread of its own, so that no timing thread has to.

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "loadgen/generator/task.h"

namespace tokenpace::loadgen {

class TaskFeed {
 public:
  using Source = std::function<std::optional<Task>()>;

  // Returns once `ahead` tasks, or 64 MiB of them, are ready.
  TaskFeed(Source source, std::size_t ahead);
  ~TaskFeed() { stop(); }

  struct Taken {
    std::optional<Task> task;
    bool dry = false;  // there will be no more
  };
  // Never waits for a task to be built.
  Taken take();

  // Runs `work` on the feed's thread, ahead of any new task.
  void rush(std::function<void()> work);
  void check();  // Rethrows what the feed's thread threw.
  void stop();

 private:
  [[nodiscard]] bool full() const;
  [[nodiscard]] bool wants_more() const;
  void fill(std::unique_lock<std::mutex>& lock);
  void run();

  Source source_;
  std::size_t ahead_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Task> ready_;
  std::deque<std::function<void()>> rushed_;
  std::size_t ready_bytes_ = 0;
  std::exception_ptr failure_;
  bool dry_ = false;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace tokenpace::loadgen
