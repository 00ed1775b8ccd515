#pragma once
#include <string>

#include "analysis/comparison.h"
#include "report/style.h"

namespace tokenpace {

std::string render_comparison(const Comparison& comparison, const Style& style);
std::string render_comparison_markdown(const Comparison& comparison);
std::string render_comparison_json(const Comparison& comparison);

}  // namespace tokenpace
