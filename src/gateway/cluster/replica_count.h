#pragma once

// Estimates how many other replicas there are, even while Redis is down. The last count is kept in
// a file, for a replica that starts during an outage.

#include <cstdint>
#include <string>

#include "base/clock.h"

namespace tokenpace::gateway {

class ReplicaCount {
 public:
  // `settling` is how long it takes to hear from every replica, once Redis is up.
  ReplicaCount(std::string path, Duration settling) : path_(std::move(path)), settling_(settling) {}

  void recall();
  // Returns how many are unreachable. `heard` is how many have sent a message recently.
  std::int64_t update(std::int64_t heard, bool in_touch, Instant at);

  [[nodiscard]] std::int64_t others() const { return others_; }

 private:
  std::string path_;
  Duration settling_;
  std::int64_t others_ = 0, saved_ = -1;
  Instant out_of_touch_at_;
};

}  // namespace tokenpace::gateway
