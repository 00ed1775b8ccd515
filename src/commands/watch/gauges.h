// The metrics that only a watch has.
#pragma once
#include "commands/watch/status_page.h"
#include "results/export/metrics.h"

namespace tokenpace {

void set_gauges(live::Metrics& metrics, const WatchStatus& status);
void count_spend(live::Metrics& metrics, const Target& target, double usd);
void count_dropped(live::Metrics& metrics, double records);

}  // namespace tokenpace
