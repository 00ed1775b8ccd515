#pragma once
// The output of `explain`, as text and JSON.
#include <span>
#include <string>

#include "commands/explain/explanation.h"
#include "results/render/headline.h"
#include "results/render/style.h"
#include "results/summary/summary.h"

namespace tokenpace::explain {

results::Headline headline_of(const Explanation& found);
std::string render_explanation(const Explanation& found, const results::Style& style);
// With a table of them first, where there are several.
std::string render_explanations(std::span<const Explanation> all, const results::Style& style);
// `run` is as the user named it, without a kind. Empty where there are none.
std::string others_sentence(std::span<const OtherGroup> others, const std::string& run);

// The first of `all` is the main one.
std::string render_explanation_json(std::span<const Explanation> all,
                                    std::span<const OtherGroup> others,
                                    const results::RunSummary& summary,
                                    const std::vector<Warning>& warnings);

}  // namespace tokenpace::explain
