#pragma once
// The conditions that distinguish a result from the others that are shown with it.
#include <bitset>
#include <string>
#include <vector>

#include "results/summary/summary.h"

namespace tokenpace::results {

namespace trait {
enum Trait : std::uint8_t {
  run,
  route,
  target,
  call,
  budget,
  rate,
  concurrency,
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
// Such as "sim/fast, concurrency 8, 2,000 in". A slice has the label of its keys.
std::string label_of(const ResultInfo& info, const Traits& shown);
std::vector<std::string> labels_of(const RunSummary& summary);
std::vector<std::string> labels_of(std::span<const Conditions> points);

// "a; b; c; d and 3 more"
std::string few_of(std::vector<std::string> names, std::string_view separator = ", ");

// Of a sweep that stops after `done` of its points. Nothing where that is all of them.
std::optional<Warning> unrun_points_note(std::span<const std::string> labels, std::size_t done);

// Is a line for each result enough, as for a sweep? Targets that differ in nothing else get a page
// each.
bool is_sweep(const RunSummary& summary);

}  // namespace tokenpace::results
