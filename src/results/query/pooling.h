#pragma once
// What can be said of requests that come from several results.
#include <span>

#include "results/query/dimension.h"
#include "results/summary/summary.h"

namespace tokenpace::results {

// The conditions that they share; any other is unknown. `all_of_first` is whether the slice has
// every request of the first.
ResultInfo pooled(std::span<const Origin> origins, bool all_of_first);

// Where slices mix requests that were measured under different conditions.
std::optional<Warning> mixing_warning(std::span<const ResultSummary> results,
                                      std::span<const std::string> by);

}  // namespace tokenpace::results
