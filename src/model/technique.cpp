#include "model/technique.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/run.h"

namespace tokenpace::inline model {

std::string subrequests_route(std::string_view route, SubrequestKind subrequest) {
  return subrequest == SubrequestKind::none ? std::string(route)
                                            : fmt::format("{} ({})", route, name_of(subrequest));
}

bool is_a_subrequest(const Conditions& conditions) {
  return conditions.route &&
         std::ranges::any_of(names_of(SubrequestKind{}), [&](std::string_view subrequest) {
           return conditions.route->ends_with(fmt::format(" ({})", subrequest));
         });
}

bool is_a_targets_traffic(const Conditions& conditions) {
  if (!conditions.route) return true;
  return conditions.target != no_target && conditions.target != cache_target &&
         !is_a_subrequest(conditions);
}

}  // namespace tokenpace::inline model
