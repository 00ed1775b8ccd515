#pragma once
#include <string>

#include "analysis/ranking.h"
#include "report/style.h"

namespace tokenpace {

std::string render_pick(const Pick& pick, const Style& style);
std::string render_pick_json(const Pick& pick, const RunSummary& summary);

}  // namespace tokenpace
