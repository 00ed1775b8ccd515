#pragma once
// A comparison's findings in words, the same in every format.
#include <string>

#include "commands/compare/comparison.h"

namespace tokenpace::compare {

std::string title_of(const Figure& figure, const PairComparison& pair);  // "First token p95"
std::string title_of(const results::SlowRequests& slow,
                     const PairComparison& pair);  // "First token over 384 ms"
// Does it only say again what another figure does, as the first output's may the first token's?
bool repeats_another(const Change& change, const PairComparison& pair);

// What sets a pair apart from the others, such as "concurrency 8".
std::string pair_label(const PairComparison& pair, const Comparison& comparison);
std::string pair_sentence(const PairComparison& pair, const CompareRule& rule);
std::string drift_sentence(const PairComparison& pair, const CompareRule& rule);  // or empty
std::string overall_sentence(const Comparison& comparison);  // of several pairs

}  // namespace tokenpace::compare
