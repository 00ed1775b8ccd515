#pragma once
// What makes two results unfair to compare.
#include <string>
#include <vector>

#include "model/run.h"

namespace tokenpace::results {

bool is_of_the_workload(std::string_view condition);

// In what was sent and how, as in "concurrency 1 and 8". The target and its model may differ.
std::vector<std::string> differences(const Conditions& a, const Conditions& b);

}  // namespace tokenpace::results
