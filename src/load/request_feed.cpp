#include "load/request_feed.h"

#include <utility>

namespace tokenpace {

RequestFeed::RequestFeed(std::function<std::string()> build, std::size_t ahead)
    : build_(std::move(build)), ahead_(ahead) {
  std::unique_lock first(mutex_);
  fill(first);
  thread_ = std::thread([this] {
    std::unique_lock lock(mutex_);
    while (!closing_) {
      wake_.wait(lock, [this] { return closing_ || !holds_a_share(2); });
      fill(lock);
    }
  });
}

RequestFeed::~RequestFeed() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

bool RequestFeed::holds_a_share(std::size_t divisor) const {
  constexpr std::size_t most_bytes = std::size_t{64} << 20U;
  return ready_.size() * divisor >= ahead_ || ready_bytes_ * divisor >= most_bytes;
}

void RequestFeed::fill(std::unique_lock<std::mutex>& lock) {
  while (!closing_ && !holds_a_share(1)) {
    lock.unlock();
    std::string request = build_();
    lock.lock();
    ready_bytes_ += request.size();
    ready_.push_back(std::move(request));
  }
}

std::optional<std::string> RequestFeed::take() {
  const std::scoped_lock lock(mutex_);
  if (ready_.empty()) return std::nullopt;
  std::string request = std::move(ready_.front());
  ready_.pop_front();
  ready_bytes_ -= request.size();
  if (!holds_a_share(2)) wake_.notify_one();
  return request;
}

}  // namespace tokenpace
