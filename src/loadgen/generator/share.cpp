#include "loadgen/generator/share.h"

namespace tokenpace::loadgen {

std::int64_t Share::of(std::int64_t tasks) const {
  return (tasks / slots * part_of(slots)) + part_of(tasks % slots);
}

std::int64_t Share::reach(std::int64_t own) const {
  if (own == 0) return 0;
  const std::int64_t last = own - 1;
  return (last / part_of(slots) * slots) + (last % part_of(slots) * ranks) + rank + 1;
}

SendLimits Share::of(const SendLimits& whole, std::int64_t steps) const {
  const auto requests_from = [&](std::int64_t first, std::int64_t requests) {
    const std::int64_t end = first + (requests / steps);
    return ((of(end) - of(first)) * steps) + (owns(end) ? requests % steps : 0);
  };
  const std::int64_t first = (whole.warmup + steps - 1) / steps;
  SendLimits own{.warmup = requests_from(0, whole.warmup), .duration = whole.duration};
  if (whole.requests) own.requests = requests_from(first, *whole.requests);
  if (whole.tasks) own.tasks = of(first + *whole.tasks) - of(first);
  return own;
}

}  // namespace tokenpace::loadgen
