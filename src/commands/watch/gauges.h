#pragma once
// The Prometheus metrics of a watch.
#include "commands/watch/status_page.h"
#include "results/export/metrics.h"

namespace tokenpace::watch {

void set_gauges(results::Metrics& metrics, const WatchStatus& status);
void set_broken(results::Metrics& metrics, const std::string& target, bool broken);
void count_spend(results::Metrics& metrics, const Target& target, double usd);
void count_dropped(results::Metrics& metrics, double records);

}  // namespace tokenpace::watch
