#pragma once
// A search's findings in words, the same in every format.
#include <string>
#include <vector>

#include "commands/tune/tuning.h"
#include "results/render/headline.h"

namespace tokenpace::tune {

std::string metric_title(LaunchMetric launch_metric);
std::string change_text(const stats::Ratio& ratio);           // "-12% (-18 to -6)"
std::string state_text(const RankedVariant& ranked_variant);  // "dropped early", "out of memory"

// Why it did not come to be ranked.
std::vector<std::string> reasons_for(const RankedVariant& ranked_variant, const Tuning& tuning);
std::vector<results::Fact> facts_of(const Tuning& tuning);
results::Headline headline_of(const Tuning& tuning);

}  // namespace tokenpace::tune
