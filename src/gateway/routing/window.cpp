#include "gateway/routing/window.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tokenpace::routing {

void Window::add(double value) {
  const auto added = static_cast<float>(value);
  const auto place = std::ranges::upper_bound(sorted_, added);
  if (arrived_.size() < capacity_) {
    arrived_.push_back(added);
    sorted_.insert(place, added);
    return;
  }
  const auto gone = std::ranges::lower_bound(sorted_, std::exchange(arrived_[oldest_], added));
  oldest_ = (oldest_ + 1) % capacity_;
  if (gone < place) {
    *std::move(gone + 1, place, gone) = added;
  } else {
    std::move_backward(place, gone, gone + 1);
    *place = added;
  }
}

std::size_t Window::count_up_to(double limit) const {
  return std::ranges::upper_bound(sorted_, static_cast<float>(std::min(limit, 1e30))) -
         sorted_.begin();
}

double Window::share_up_to(double limit) const {
  return empty() ? 1 : static_cast<double>(count_up_to(limit)) / static_cast<double>(size());
}

double Window::quantile(double share) const {
  if (empty()) return 0;
  const auto rank =
      static_cast<std::size_t>(std::ceil((share * static_cast<double>(size() + 1)) - 1e-9));
  return sorted_[std::clamp<std::size_t>(rank, 1, size()) - 1];
}

}  // namespace tokenpace::routing
