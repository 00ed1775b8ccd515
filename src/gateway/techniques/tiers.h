#pragma once

// The fast and the strong among a route's targets.

#include <string>
#include <vector>

#include "gateway/proxy/route_draft.h"

namespace tokenpace::gateway {

// Where one list is empty, it is the rest; where both are, the strong ones are those of the highest
// quality.
struct Tiers {
  std::vector<std::string> fast_names, strong_names;
  routing::Mask fast = 0, strong = 0;

  void read(const config::Setting& setting);  // ignores any but `fast` and `strong`
  void complete(const RouteDraft& draft, std::string_view table);  // Throws Error.
};

}  // namespace tokenpace::gateway
