#include "results/summary/unrun_points.h"

#include <set>

#include "model/warning_code.h"

namespace tokenpace::results {

void drop_outdated_unrun_points(std::span<ResultInfo> results) {
  std::set<std::string> went_on;
  for (std::size_t i = results.size(); i-- > 0;) {
    if (went_on.insert(results[i].conditions.target).second) continue;
    remove_warnings(results[i].notes, WarningCode::points_not_run);
  }
}

}  // namespace tokenpace::results
