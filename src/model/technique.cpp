#include "model/technique.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/run.h"

namespace tokenpace::inline model {

std::string errands_route(std::string_view route, SubrequestKind errand) {
  return errand == SubrequestKind::none ? std::string(route)
                                        : fmt::format("{} ({})", route, name_of(errand));
}

bool is_an_errand(const Conditions& conditions) {
  return conditions.route &&
         std::ranges::any_of(names_of(SubrequestKind{}), [&](std::string_view errand) {
           return conditions.route->ends_with(fmt::format(" ({})", errand));
         });
}

bool is_a_targets_traffic(const Conditions& conditions) {
  if (!conditions.route) return true;
  return conditions.target != no_target && conditions.target != cache_target &&
         !is_an_errand(conditions);
}

}  // namespace tokenpace::inline model
