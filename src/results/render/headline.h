#pragma once
// The verdict, facts and warnings at the top of a run or report, in words that every format shares.
#include <string>
#include <vector>

#include "results/render/style.h"
#include "results/summary/summary.h"

namespace tokenpace::results {

struct Headline {
  std::string word;  // "PASS", "REGRESSION"
  Color color = Color::bold;
  std::vector<std::string> sentences;  // the first can stand alone
};

Headline headline_of(const RunSummary& summary);
// Sentences on results that have no verdict, and yet prevent a pass.
std::vector<std::string> unjudged_faults(const RunSummary& summary);
std::string render_headline(const Headline& headline, const Style& style);

struct Fact {
  std::string label, text;
};
std::string render_facts(const std::vector<Fact>& facts, const Style& style);  // less empty ones

std::vector<Fact> facts_of(const ResultInfo& info);     // its requests and its load
std::vector<Fact> facts_of(const RunSummary& summary);  // its runs, and how they were chosen from

// Each kind once. Where there are several results, a message opens with those that it is about.
std::vector<Warning> warnings_of(const RunSummary& summary);

}  // namespace tokenpace::results
