#pragma once
// Drift: how far a target's latency wanders between runs that are made at different times.
#include <map>
#include <optional>
#include <span>

#include "model/budget.h"

namespace tokenpace::compare {

using Medians = std::map<Metric, double>;  // of one run

// Two runs that are each 8% off, one either way.
constexpr double usual_drift = 0.16;

// The share by which two runs may differ in `metric` with nothing changed, going by earlier runs
// under the same conditions. Nothing where too few of them have it.
std::optional<double> learn_drift(std::span<const Medians> history, Metric metric);

}  // namespace tokenpace::compare
