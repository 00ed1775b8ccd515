#pragma once
// Findings in words, the same in every format.
#include <string>

#include "results/summary/summary.h"

namespace tokenpace::results {

// "First token", or for the conditions of speech, "First sound".
std::string metric_title(Metric metric, const Conditions& conditions = {});
std::string metric_figure(Metric metric, double value);  // "182 ms", "104 /s"
// "the 300 ms limit on the first output"
std::string describe_limit(const Clause& clause, const Conditions& conditions = {});

std::string describe_requests(const Conditions& conditions);
std::string describe_load(const Conditions& conditions);
std::string describe_limits(const Conditions& conditions);

// Each is empty where there is nothing to say.
std::string describe_sizes(const ResultSummary& summary);  // where the conditions do not fix them
std::string describe_streaming(const ResultSummary& summary);

std::string subject_of(const ResultInfo& info);  // to open a sentence

// "70 of 73 requests had their first token within 300 ms"
std::string describe_tally(const ClauseVerdict& judged, const Conditions& conditions);

// What a pass covers, and what it cannot rule out. Empty where that is not known.
std::string coverage_sentence(const ResultSummary& summary);
// What follows "PASS", "FAIL" or "UNDECIDED". Empty without a budget.
std::string verdict_sentence(const ResultSummary& summary);

}  // namespace tokenpace::results
