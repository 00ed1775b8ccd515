#pragma once
// The remedies that `explain` suggests, ranked by the time that they save.
#include <span>
#include <vector>

#include "commands/explain/explanation.h"

namespace tokenpace::explain {

// What would help these waits, the most first. docs/design/explain.md says how each saving is
// reached.
std::vector<Advice> advise(const Explanation& found, std::span<const Wait> waits,
                           const WaitModel& model);

Advice raise_the_cap(const Explanation& found);
bool worth_offering(const Advice& advice, const Explanation& found);
// The most first, and with route lines that can all be pasted into one route.
std::vector<Advice> ranked(std::vector<Advice> all);

}  // namespace tokenpace::explain
