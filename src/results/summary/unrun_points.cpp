#include "results/summary/unrun_points.h"

#include <algorithm>
#include <set>

namespace tokenpace::results {

const Warning* unrun_points_of(const ResultInfo& result) {
  const auto note = std::ranges::find(result.notes, unrun_points_code, &Warning::code);
  return note == result.notes.end() ? nullptr : &*note;
}

void drop_outdated_unrun_points(std::span<ResultInfo> results) {
  std::set<std::string> went_on;
  for (std::size_t i = results.size(); i-- > 0;) {
    if (went_on.insert(results[i].conditions.target).second) continue;
    std::erase_if(results[i].notes,
                  [](const Warning& note) { return note.code == unrun_points_code; });
  }
}

}  // namespace tokenpace::results
