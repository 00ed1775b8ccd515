#pragma once
// What `explain` says of the stages that it blames.
#include <string>
#include <vector>

#include "commands/explain/explanation.h"

namespace tokenpace::explain {

std::string wait_name(const Explanation& found);  // "first output", "first sound"
std::string tail_name(const Explanation& found);  // "slowest 5%"

// For the mean, for the tail, and for any turns that failed or are unfinished. `found` has stages.
std::vector<std::string> blame_sentences(const Explanation& found);

}  // namespace tokenpace::explain
