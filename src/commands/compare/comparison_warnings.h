#pragma once
// Warns where the two sides of a comparison were not measured alike.

#include <vector>

#include "commands/compare/comparison.h"

namespace tokenpace::compare {

void warn_of_differences(const ComparedSide& before, const ComparedSide& after,
                         std::vector<Warning>& warnings);

}  // namespace tokenpace::compare
