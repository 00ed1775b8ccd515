#pragma once
// Reads the results of a stored run that a comparison is about.
#include <span>
#include <vector>

#include "commands/compare/pair_comparison.h"
#include "commands/compare/side_filter.h"

namespace tokenpace::compare {

// `compared` is the runs of both sides. Throws Error where nothing is left to compare.
std::vector<ComparedSide> sides_of(std::span<const StoredRun> runs, const SideFilter& filter,
                                   const CompareRule& rule, std::span<const Run> compared);

}  // namespace tokenpace::compare
