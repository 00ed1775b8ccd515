#pragma once
// A run's estimated tokens and cost, in words.
#include <span>
#include <string>

#include "results/render/style.h"
#include "results/summary/estimate.h"

namespace tokenpace::results {

std::string render_estimates(std::span<const Estimate> estimates, const Style& style);
std::string render_estimates_json(std::span<const Estimate> estimates);

}  // namespace tokenpace::results
