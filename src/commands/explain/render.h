#pragma once
// The output of `explain`, as text and JSON.
#include <string>

#include "commands/explain/explanation.h"
#include "results/render/headline.h"
#include "results/render/style.h"
#include "results/summary/summary.h"

namespace tokenpace::explain {

results::Headline headline_of(const Explanation& found);
std::string render_explanation(const Explanation& found, const results::Style& style);
std::string render_explanation_json(const Explanation& found, const results::RunSummary& summary,
                                    const std::vector<Warning>& warnings);

}  // namespace tokenpace::explain
