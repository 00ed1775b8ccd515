#include "gateway/cluster/replica_count.h"

#include <algorithm>
#include <fstream>
#include <utility>

namespace tokenpace::gateway {

void ReplicaCount::recall() {
  constexpr std::int64_t most_plausible = 10'000;
  std::int64_t count = 0;
  if (std::ifstream(path_) >> count && count > 0 && count < most_plausible) others_ = count;
}

std::int64_t ReplicaCount::update(std::int64_t heard, bool in_touch, Instant at) {
  if (!in_touch) out_of_touch_at_ = at;
  const bool settled = at - out_of_touch_at_ > settling_;
  others_ = settled ? heard : std::max(others_, heard);
  // A failed write is ignored: it only affects a start during an outage.
  if ((settled || others_ > 0) && std::exchange(saved_, others_) != others_)
    std::ofstream(path_) << others_ << '\n';
  return in_touch ? others_ - heard : others_;
}

}  // namespace tokenpace::gateway
