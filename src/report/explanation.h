#pragma once
#include <string>

#include "analysis/explanation.h"
#include "analysis/summary.h"
#include "report/headline.h"
#include "report/style.h"

namespace tokenpace {

Headline headline_of(const Explanation& found);
std::string render_explanation(const Explanation& found, const Style& style);
std::string render_explanation_json(const Explanation& found, const RunSummary& summary,
                                    const std::vector<Warning>& warnings);

}  // namespace tokenpace
