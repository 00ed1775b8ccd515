// What sets each result apart from the others that are shown with it.
#pragma once
#include <bitset>
#include <string>
#include <vector>

#include "analysis/summary.h"

namespace tokenpace {

namespace trait {
enum Trait : std::uint8_t {
  run,
  route,
  target,
  call,
  rate,
  callers,
  input,
  output,
  cache,
  connections,
  idle,
  role,
  count
};
}  // namespace trait
using Traits = std::bitset<trait::count>;

Traits varying_traits(std::span<const ResultSummary> results);
// Such as "sim/fast, 8 at a time, 2,000 in". A slice has the label of its keys.
std::string label_of(const ResultInfo& info, const Traits& shown);
std::vector<std::string> labels_of(const RunSummary& summary);

// Is a line for each result enough, as for a sweep? Targets that differ in nothing else get a page
// each.
bool is_sweep(const RunSummary& summary);

}  // namespace tokenpace
