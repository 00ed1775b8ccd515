#pragma once

// A sliding window of the latest values, kept sorted for quantiles.

#include <cstddef>
#include <vector>

namespace tokenpace::routing {

class Window {
 public:
  explicit Window(std::size_t capacity) : capacity_(capacity) {}

  void add(double value);

  [[nodiscard]] std::size_t size() const { return sorted_.size(); }
  [[nodiscard]] bool empty() const { return sorted_.empty(); }
  [[nodiscard]] double at(std::size_t rank) const { return sorted_[rank]; }  // from 0
  [[nodiscard]] std::size_t count_up_to(double limit) const;
  [[nodiscard]] double share_up_to(double limit) const;  // 1 while it is empty
  // What the next value stays under with that chance, given enough values; else the largest. 0
  // while it is empty.
  [[nodiscard]] double quantile(double share) const;

 private:
  std::size_t capacity_;
  std::size_t oldest_ = 0;
  std::vector<float> arrived_, sorted_;
};

}  // namespace tokenpace::routing
