#include "net/memory_budget.h"

namespace tokenpace::net {
namespace {

// Alone, a tenant reaches 7/8 of the budget with large requests, 15/16 with others, and so on. So
// its own large requests leave room for its small ones, and those for their replies.
std::size_t times_the_free(MemoryBudget::Use use, std::size_t bytes) {
  if (use == MemoryBudget::Use::request) return bytes >= MemoryBudget::large_bytes ? 7 : 15;
  return use == MemoryBudget::Use::reply ? 31 : 63;
}

}  // namespace

std::size_t MemoryBudget::used() {
  const std::scoped_lock lock(mutex_);
  return used_;
}

bool MemoryBudget::try_add(std::uint64_t tenant, std::size_t bytes, std::size_t times_the_free) {
  const std::scoped_lock lock(mutex_);
  const auto found = held_.find(tenant);
  const std::size_t held = bytes + (found != held_.end() ? found->second : 0);
  if (used_ + bytes > limit_ || held > times_the_free * (limit_ - used_ - bytes)) return false;
  used_ += bytes;
  held_[tenant] = held;
  return true;
}

void MemoryBudget::add(std::uint64_t tenant, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  used_ += bytes;
  held_[tenant] += bytes;
}

void MemoryBudget::remove(std::uint64_t tenant, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  used_ -= bytes;
  std::size_t& held = held_[tenant];
  held -= bytes;
  if (held == 0) held_.erase(tenant);
}

bool Reservation::change(std::size_t bytes, const MemoryBudget::Use* use) {
  if (bytes < MemoryBudget::uncounted_bytes) bytes = 0;
  if (bytes == bytes_) return true;
  if (bytes < bytes_) {
    budget_->remove(tenant_, bytes_ - bytes);
  } else if (use == nullptr) {
    budget_->add(tenant_, bytes - bytes_);
  } else if (!budget_->try_add(tenant_, bytes - bytes_, times_the_free(*use, bytes))) {
    return false;
  }
  bytes_ = bytes;
  return true;
}

}  // namespace tokenpace::net
