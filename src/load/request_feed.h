#pragma once
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

namespace tokenpace {

// Builds requests ahead of need on a thread of its own, so that no timing thread has to.
class RequestFeed {
 public:
  // Returns once `ahead` requests, or 64 MiB of them, are ready.
  RequestFeed(std::function<std::string()> build, std::size_t ahead);
  ~RequestFeed();
  RequestFeed(const RequestFeed&) = delete;
  RequestFeed& operator=(const RequestFeed&) = delete;

  // Never waits for a request to be built.
  std::optional<std::string> take();

 private:
  [[nodiscard]] bool holds_a_share(std::size_t divisor) const;
  void fill(std::unique_lock<std::mutex>& lock);

  std::function<std::string()> build_;
  std::size_t ahead_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::string> ready_;
  std::size_t ready_bytes_ = 0;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace tokenpace
