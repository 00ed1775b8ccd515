#pragma once
#include <vector>

namespace tokenpace::stats {

// How many consecutive samples are worth one independent sample: 1 unless the events in the
// sequence cluster more than chance explains. It never exceeds the square root of the length, so
// one long outage still counts as evidence about the period measured.
double cluster_size(const std::vector<bool>& events);

}  // namespace tokenpace::stats
