#pragma once
// Pairs up the results of two runs, and compares each pair.
#include <string>
#include <vector>

#include "commands/compare/pair_comparison.h"

namespace tokenpace::compare {

// "ttft.p95", or "ttft" for all its percentiles. Throws Error.
std::vector<Figure> parse_figures(std::string_view text);
std::string figure_text(const Figure& figure);

struct Comparison {
  CompareRule rule;
  std::vector<PairComparison> pairs;  // never empty
  std::vector<Warning> warnings;

  [[nodiscard]] const PairComparison& deciding() const;  // the worst
};

// One result each is one pair; otherwise results pair up by their conditions. Throws Error where
// none do, or no request has a figure that was chosen to gate.
Comparison compare_results(const std::vector<ComparedSide>& before,
                           const std::vector<ComparedSide>& after, const CompareRule& rule);

}  // namespace tokenpace::compare
