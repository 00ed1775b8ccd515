#pragma once
// Corrects a sample's size for events that come in bursts.

#include <cstdint>
#include <span>
#include <vector>

namespace tokenpace::stats {

// How many consecutive samples are worth one independent sample: 1 unless the events in the
// sequence cluster more than chance explains. It never exceeds the square root of the length, so
// one long outage still counts as evidence about the period measured.
double cluster_size(const std::vector<bool>& events);
// The same, where an event is a level of at least `least`.
double cluster_size(std::span<const std::uint8_t> levels, std::uint8_t least);

}  // namespace tokenpace::stats
