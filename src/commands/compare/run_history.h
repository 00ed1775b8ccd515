#pragma once
// Finds the earlier runs of a target, from which its drift is learnt.
#include <span>
#include <vector>

#include "commands/compare/drift.h"
#include "model/run.h"
#include "store/database.h"

namespace tokenpace::compare {

// Of the latest results under these conditions. `compared` are left out, and so is whatever came
// after them, so that two runs always compare the same. Throws Error.
std::vector<Medians> history_of(const Conditions& conditions, const store::Database& store,
                                std::span<const Run> compared);

}  // namespace tokenpace::compare
