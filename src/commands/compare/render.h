#pragma once
// The output of `compare`, as text, Markdown and JSON.
#include <string>

#include "commands/compare/comparison.h"
#include "results/render/headline.h"
#include "results/render/style.h"

namespace tokenpace::compare {

results::Headline headline_of(const Comparison& comparison);
std::string render_comparison(const Comparison& comparison, const results::Style& style);
std::string render_comparison_markdown(const Comparison& comparison);
std::string render_comparison_json(const Comparison& comparison);

}  // namespace tokenpace::compare
