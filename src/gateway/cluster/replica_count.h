#pragma once

#include <cstdint>
#include <string>

#include "base/clock.h"

namespace tokenpace::gateway {

// How many other replicas there are thought to be, also while Redis cannot say. The last count is
// kept in a file, for a replica that starts during an outage.
class ReplicaCount {
 public:
  // `settling` is how long it takes to hear from all, once Redis can be used.
  ReplicaCount(std::string path, Duration settling) : path_(std::move(path)), settling_(settling) {}

  void recall();
  // Returns how many cannot be heard. `heard` are those that have spoken of late.
  std::int64_t update(std::int64_t heard, bool in_touch, Instant at);

  [[nodiscard]] std::int64_t others() const { return others_; }

 private:
  std::string path_;
  Duration settling_;
  std::int64_t others_ = 0, saved_ = -1;
  Instant out_of_touch_at_;
};

}  // namespace tokenpace::gateway
