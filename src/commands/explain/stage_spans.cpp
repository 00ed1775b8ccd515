#include "commands/explain/stage_spans.h"

#include <algorithm>
#include <map>

namespace tokenpace::explain {

std::optional<StageSpans> spans_inside(const results::StageShare& share,
                                       std::span<const Turn> turns) {
  // A name may hold a whole address, so there can be as many as there are spans.
  constexpr std::size_t most_names = 10;
  std::map<std::string, StageSpans::Time> times;
  StageSpans::Time all;
  for (const Turn& turn : turns) {
    for (const auto& [place, start_ms, ms] : turn.path) {
      if (!place || turn.stages[turn.owners[*place]].name != share.name) continue;
      std::string name(turn.owners[*place] == *place ? own_time : turn.stages[*place].name);
      if (name != own_time && times.size() >= most_names && !times.contains(name))
        name = "(other spans)";
      for (StageSpans::Time* time : {&times[name], &all}) {
        time->mean_ms += ms;
        time->tail_ms += turn.in_tail ? ms : 0;
      }
    }
  }
  if (times.size() == times.count(std::string(own_time))) return std::nullopt;
  StageSpans found{share.name};
  for (const auto& [name, time] : times) {
    const double part = time.mean_ms / all.mean_ms;
    found.times.push_back({name, share.mean_ms * part,
                           share.tail_ms * (all.tail_ms > 0 ? time.tail_ms / all.tail_ms : part)});
  }
  std::ranges::sort(found.times, {},
                    [](const auto& time) { return std::pair(-time.mean_ms, time.name); });
  return found;
}

}  // namespace tokenpace::explain
