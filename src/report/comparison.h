#pragma once
#include <string>

#include "analysis/comparison.h"
#include "report/headline.h"
#include "report/style.h"

namespace tokenpace {

Headline headline_of(const Comparison& comparison);
std::string render_comparison(const Comparison& comparison, const Style& style);
std::string render_comparison_markdown(const Comparison& comparison);
std::string render_comparison_json(const Comparison& comparison);

}  // namespace tokenpace
