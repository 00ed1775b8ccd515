#include "commands/explain/live_traffic.h"

#include "commands/explain/render.h"

namespace tokenpace::explain {

std::string explain_live_traffic(const ResultInfo& info, std::span<const Record> records,
                                 bool shows_load) {
  constexpr double percentile = 95;
  WaitLog log;
  for (const Record& record : records) log.add(info.index, record);
  auto found = explain_wait(log.phases({info}), percentile);
  if (found && !shows_load)
    std::erase_if(found->drivers, [](const TailDriver& each) { return each.code == "load"; });
  return found ? render_explanation_json({&*found, 1}, {}, {}, {}) : "null";
}

}  // namespace tokenpace::explain
